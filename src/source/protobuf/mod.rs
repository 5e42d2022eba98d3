//! Turns a list in Kubernetes' protobuf into the JSON that the server would have sent.
//!
//! JSON costs the API server several times what protobuf does. Making it here keeps one
//! declaration of each fact, and one decoder.

#[rustfmt::skip]
mod schema;
mod wire;

use std::io::Write;

use jiff::Timestamp;

use crate::cluster::Kind;
use wire::{Fields, Value};

pub(super) const ACCEPT: &str = "application/vnd.kubernetes.protobuf, application/json";
const MAGIC: &[u8] = b"k8s\0";

/// Its fields, sorted by number.
pub(super) struct Message(&'static [Field]);

/// With its number, and its name in JSON.
struct Field(u64, &'static str, Shape, Type);

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    One,
    /// Protobuf always carries it, and JSON only if it is not `""`, 0 or false.
    UnlessZero,
    List,
    Map,
    /// JSON has its fields among those of the message around it.
    Inline,
}

#[derive(Clone, Copy)]
enum Type {
    Text,
    Integer,
    Boolean,
    Time,
    Quantity,
    IntOrString,
    Object(&'static Message),
    Skipped,
}

/// `None` for a kind that is to be listed as JSON.
pub(super) fn list_of(kind: Kind) -> Option<&'static Message> {
    let found = schema::LISTS.iter().find(|(name, _)| *name == kind.name());
    found.map(|&(_, list)| list)
}

/// `None` if only the server can write the JSON. That is so where a pod spec has a field from a
/// later release: protobuf does not carry its name, and a forecast has to give it.
pub(super) fn as_json(answer: Vec<u8>, list: &'static Message) -> Option<Vec<u8>> {
    if !answer.starts_with(MAGIC) {
        return Some(answer);
    }
    let body = body_of(&answer)?;
    let mut json = Vec::with_capacity(2 * body.len());
    // The kind shows that it is a list, even if it has no items.
    json.extend(br#"{"kind":"List","#);
    write_fields(&mut json, list, body, false)?;
    close(&mut json, b'}');
    Some(json)
}

/// The token for the next page, if the answer is protobuf and its list goes on.
pub(super) fn continue_token(answer: &[u8]) -> Option<String> {
    let [metadata] = wire::first_fields(body_of(answer)?)?;
    let [_self_link, _version, token] = wire::first_fields(metadata?.bytes()?)?;
    let token = str::from_utf8(token?.bytes()?).ok()?;
    (!token.is_empty()).then(|| token.to_owned())
}

/// The list within its envelope, which is a `runtime.Unknown`.
fn body_of(answer: &[u8]) -> Option<&[u8]> {
    let [_type, body] = wire::first_fields(answer.strip_prefix(MAGIC)?)?;
    body?.bytes()
}

/// Every member and item is followed by a comma, which `close` takes back.
fn write_fields(out: &mut Vec<u8>, message: &Message, bytes: &[u8], in_spec: bool) -> Option<()> {
    let in_spec = in_spec || std::ptr::eq(message, &schema::POD_SPEC);
    let (mut known, mut last, mut closer) = (message.0, 0, None);
    for field in Fields(bytes) {
        let (number, value) = field?;
        // The server writes fields in order, so the items of a list are together.
        if number < last {
            return None;
        }
        let is_first = std::mem::replace(&mut last, number) != number;
        if let Some(bracket) = closer.take_if(|_| is_first) {
            close(out, bracket);
            out.push(b',');
        }
        known = &known[known.iter().take_while(|field| field.0 < number).count()..];
        let (name, shape, of) = match known.first().filter(|field| field.0 == number) {
            None if in_spec => return None,
            None | Some(Field(.., Type::Skipped)) => continue,
            Some(&Field(_, name, shape, of)) => (name, shape, of),
        };
        match (shape, of) {
            (Shape::Inline, Type::Object(inner)) => {
                write_fields(out, inner, value.bytes()?, in_spec)?;
                continue;
            }
            (Shape::UnlessZero, Type::Text | Type::Integer | Type::Boolean) if value.is_zero() => {
                continue;
            }
            (Shape::One | Shape::UnlessZero, Type::Time) if value.is_zero() => continue,
            _ => {}
        }
        if is_first {
            out.push(b'"');
            out.extend(name.as_bytes());
            out.extend(b"\":");
            let brackets = match shape {
                Shape::List => Some(*b"[]"),
                Shape::Map => Some(*b"{}"),
                _ => None,
            };
            out.extend(brackets.map(|[opener, _]| opener));
            closer = brackets.map(|[_, closer]| closer);
        }
        if shape == Shape::Map {
            let [key, value] = wire::first_fields(value.bytes()?)?;
            write_value(out, Type::Text, key?, in_spec)?;
            out.push(b':');
            write_value(out, of, value?, in_spec)?;
        } else {
            write_value(out, of, value, in_spec)?;
        }
        out.push(b',');
    }
    if let Some(bracket) = closer {
        close(out, bracket);
        out.push(b',');
    }
    Some(())
}

fn write_value(out: &mut Vec<u8>, of: Type, value: Value<'_>, in_spec: bool) -> Option<()> {
    match of {
        Type::Text => serde_json::to_writer(out, str::from_utf8(value.bytes()?).ok()?).ok(),
        Type::Integer => serde_json::to_writer(out, &value.integer()?).ok(),
        Type::Boolean => serde_json::to_writer(out, &(value.integer()? != 0)).ok(),
        Type::Time => match wire::first_fields(value.bytes()?)? {
            [Some(seconds)] => {
                let time = Timestamp::from_second(seconds.integer()?).ok()?;
                write!(out, "\"{time}\"").ok()
            }
            [None] => out.write_all(b"null").ok(),
        },
        Type::Quantity => {
            let [text] = wire::first_fields(value.bytes()?)?;
            write_value(out, Type::Text, text?, in_spec)
        }
        Type::IntOrString => {
            let [is_text, integer, text] = wire::first_fields(value.bytes()?)?;
            match is_text?.is_zero() {
                true => write_value(out, Type::Integer, integer?, in_spec),
                false => write_value(out, Type::Text, text?, in_spec),
            }
        }
        Type::Object(message) => {
            out.push(b'{');
            write_fields(out, message, value.bytes()?, in_spec)?;
            close(out, b'}');
            Some(())
        }
        Type::Skipped => None,
    }
}

fn close(out: &mut Vec<u8>, bracket: u8) {
    out.pop_if(|last| *last == b',');
    out.push(bracket);
}
