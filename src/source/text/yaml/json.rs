//! Writes YAML's tokens as JSON, with aliases and merge keys resolved.

use std::collections::HashMap;
use std::io::{self, Read};

use serde_json::{Map, Value};
use smol_str::SmolStr;

use super::tokens::{Parsed, Token, TokenKind};
use crate::cluster::without_fraction;
use crate::source::text::{MAX_OBJECT_BYTES, Place, TextError};

/// Anchors and aliases may come to this much, and `ALIAS_FACTOR` times the rest of the text.
const ALIAS_BYTES: usize = 16 << 20;
const ALIAS_FACTOR: usize = 100;

pub(super) struct Transcoder<I> {
    tokens: I,
    json: Json,
    served: usize,
}

impl<I> Transcoder<I> {
    pub(super) fn new(tokens: I) -> Self {
        Self {
            tokens,
            json: Json::default(),
            served: 0,
        }
    }
}

impl<I: Iterator<Item = Parsed>> Read for Transcoder<I> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.served == self.json.out.len() {
            self.json.released += self.served;
            self.json.out.clear();
            self.served = 0;
            while self.json.out.is_empty() || !self.json.is_settled() {
                let Some(parsed) = self.tokens.next() else {
                    break;
                };
                let pushed = parsed.and_then(|token| self.json.push(token));
                pushed.map_err(io::Error::other)?;
            }
        }
        let count = (&self.json.out[self.served..]).read(into)?;
        self.served += count;
        Ok(count)
    }
}

/// A collection that has not ended.
struct Open {
    is_mapping: bool,
    /// Keys and values so far.
    children: usize,
    /// Where it starts, counting what was released.
    start: usize,
    anchor: Option<SmolStr>,
    has_merge_key: bool,
}

#[derive(Default)]
struct Json {
    out: Vec<u8>,
    released: usize,
    lines_ended: usize,
    open: Vec<Open>,
    anchors: HashMap<SmolStr, Vec<u8>>,
    aliased: usize,
    copied: usize,
    first_key: String,
}

impl Json {
    /// Whether the output is final: it ends between documents, or between the items of a list.
    fn is_settled(&self) -> bool {
        let is_final = |open: &Open| open.anchor.is_none() && !open.has_merge_key;
        self.open.len() <= 2
            && self.open.last().is_none_or(|open| !open.is_mapping)
            && self.open.iter().all(is_final)
    }

    fn push(&mut self, Token { line, anchor, kind }: Token) -> Result<(), TextError> {
        while self.lines_ended + 1 < line {
            self.out.push(b'\n');
            self.lines_ended += 1;
        }
        if let Some(name) = &anchor {
            self.forget(name);
        }
        match kind {
            TokenKind::DocumentStart => self.anchors.clear(),
            TokenKind::DocumentEnd => self.out.push(b' '),
            TokenKind::Plain(text) => self.scalar(&text, true, anchor)?,
            TokenKind::Text(text) => self.scalar(&text, false, anchor)?,
            TokenKind::Alias(name) => self.alias(&name)?,
            TokenKind::SequenceStart => self.begin(false, anchor)?,
            TokenKind::MappingStart => self.begin(true, anchor)?,
            TokenKind::CollectionEnd => self.end()?,
        }
        if self.out.len() > MAX_OBJECT_BYTES {
            return Err(TextError::too_large(self.place()));
        }
        Ok(())
    }

    /// Writes what goes before a node, and tells whether the node is a key.
    fn separate(&mut self) -> bool {
        let Some(parent) = self.open.last_mut() else {
            return false;
        };
        let is_value = parent.is_mapping && parent.children % 2 == 1;
        if parent.children > 0 {
            self.out.push(if is_value { b':' } else { b',' });
        }
        parent.children += 1;
        parent.is_mapping && !is_value
    }

    fn scalar(
        &mut self,
        text: &str,
        is_plain: bool,
        anchor: Option<SmolStr>,
    ) -> Result<(), TextError> {
        self.part_appended_documents(text);
        let is_key = self.separate();
        if let Some(parent) = self.open.last_mut() {
            parent.has_merge_key |= is_key && is_plain && text == "<<";
        }
        let start = self.out.len();
        // Only an unquoted value may be something other than text.
        let written = match (is_plain && !is_key).then(|| literal(text)).flatten() {
            Some(value) => serde_json::to_writer(&mut self.out, &value),
            None => serde_json::to_writer(&mut self.out, text),
        };
        written.map_err(io::Error::from)?;
        self.remember(anchor, start)
    }

    /// `kubectl get -o yaml >> file` writes no `---`: a document's first key just comes again.
    fn part_appended_documents(&mut self, key: &str) {
        let root = match &mut self.open[..] {
            [root] if root.is_mapping => root,
            _ => return,
        };
        if root.children == 0 {
            key.clone_into(&mut self.first_key);
        } else if root.children % 2 == 0 && key == self.first_key {
            self.out.extend(b"}{");
            root.children = 0;
            root.start = self.released + self.out.len() - 1;
        }
    }

    fn alias(&mut self, name: &SmolStr) -> Result<(), TextError> {
        self.separate();
        let Some(json) = self.anchors.get(name) else {
            let has_anchor = |open: &Open| open.anchor.as_ref() == Some(name);
            if self.open.iter().any(has_anchor) {
                return Err(self.error("an alias is inside its own anchor"));
            }
            return Err(self.error("an alias has no anchor"));
        };
        self.out.extend(json);
        self.aliased += json.len();
        self.charge(json.len())
    }

    fn begin(&mut self, is_mapping: bool, anchor: Option<SmolStr>) -> Result<(), TextError> {
        if self.separate() {
            return Err(self.error("a key is not text"));
        }
        let start = self.released + self.out.len();
        self.open.push(Open {
            is_mapping,
            children: 0,
            start,
            anchor,
            has_merge_key: false,
        });
        self.out.push(if is_mapping { b'{' } else { b'[' });
        Ok(())
    }

    fn end(&mut self) -> Result<(), TextError> {
        let Some(ended) = self.open.pop() else {
            return Ok(());
        };
        self.out.push(if ended.is_mapping { b'}' } else { b']' });
        let Some(start) = ended.start.checked_sub(self.released) else {
            return Ok(());
        };
        if ended.has_merge_key {
            self.merge(start)?;
        }
        self.remember(ended.anchor, start)
    }

    /// Rewrites the mapping at `start` with its `<<` key resolved.
    fn merge(&mut self, start: usize) -> Result<(), TextError> {
        let written = self.out.split_off(start);
        self.charge(written.len())?;
        TextError::check_values(&written, self.place())?;
        let mut mapping: Map<String, Value> = serde_json::from_slice(&written)
            .map_err(|_| self.error("a mapping cannot be merged"))?;
        let sources = match mapping.remove("<<") {
            Some(Value::Array(sources)) => sources,
            source => source.into_iter().collect(),
        };
        for source in sources {
            let Value::Object(source) = source else {
                return Err(self.error("only mappings can be merged with `<<`"));
            };
            for (key, value) in source {
                mapping.entry(key).or_insert(value);
            }
        }
        serde_json::to_writer(&mut self.out, &mapping).map_err(io::Error::from)?;
        self.out
            .extend(written.iter().filter(|&&byte| byte == b'\n'));
        Ok(())
    }

    /// An anchor's name may be used again, and then stands for the later node.
    fn forget(&mut self, name: &SmolStr) {
        self.anchors.remove(name);
        for open in &mut self.open {
            open.anchor.take_if(|outer| outer == name);
        }
    }

    fn remember(&mut self, anchor: Option<SmolStr>, start: usize) -> Result<(), TextError> {
        let Some(anchor) = anchor else {
            return Ok(());
        };
        let mut json = self.out[start..].to_vec();
        json.retain(|&byte| byte != b'\n');
        self.charge(json.len())?;
        self.anchors.insert(anchor, json);
        Ok(())
    }

    fn charge(&mut self, bytes: usize) -> Result<(), TextError> {
        self.copied += bytes;
        let own = (self.released + self.out.len()).saturating_sub(self.aliased);
        if self.copied > ALIAS_BYTES + ALIAS_FACTOR * own {
            let allowed = ALIAS_BYTES >> 20;
            let limit = format!("{allowed} MiB plus {ALIAS_FACTOR} times the text");
            return Err(self.error(format!("aliases expand past the limit of {limit}")));
        }
        Ok(())
    }

    fn place(&self) -> Place {
        Place {
            line: self.lines_ended as u64 + 1,
            column: None,
        }
    }

    fn error(&self, problem: impl Into<String>) -> TextError {
        TextError::at(self.place(), problem)
    }
}

/// What an unquoted scalar stands for, if not text. `1e3` and `no` stay text, since some writers
/// leave such names and hashes unquoted. A field that takes a number or a boolean still reads them.
fn literal(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "true" | "True" | "TRUE" => Some(true.into()),
        "false" | "False" | "FALSE" => Some(false.into()),
        _ if !text.starts_with(|first: char| first.is_ascii_digit() || first == '-') => None,
        // Go writes large numbers so, and no name holds a plus.
        _ if text.contains("e+") => without_fraction(text.parse().ok()?).map(Value::from),
        _ if text.contains('e') => None,
        _ => {
            // Only a number that prints as it was written: `1.10` and `007` are versions and names.
            let number: serde_json::Number = text.parse().ok()?;
            (number.to_string() == text).then_some(number.into())
        }
    }
}
