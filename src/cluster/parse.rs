//! Parses one object's JSON, or says which field is wrong.

use serde::de::DeserializeOwned;
use serde_json::error::Category;

use super::{Key, Text};

/// Why an object could not be read. It never quotes a value, which may be a secret.
#[derive(Debug, thiserror::Error)]
#[error("{problem}")]
pub(crate) struct DecodeError {
    /// The object's name, if that much could be read.
    pub(crate) key: Option<Key>,
    problem: String,
    /// The place within the object's own JSON, counted from 1.
    pub(crate) line: usize,
    pub(crate) column: usize,
}

impl DecodeError {
    /// A fault of the object as a whole.
    pub(crate) fn new(key: Option<Key>, problem: &str) -> Self {
        Self {
            key,
            problem: problem.to_owned(),
            line: 1,
            column: 1,
        }
    }
}

pub(super) fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, DecodeError> {
    // Checked once for the whole object, which is faster than serde's check of each string.
    let (json, _) = &encoding_rs::UTF_8.decode_without_bom_handling(json);
    serde_json::from_str(json).map_err(|error| explain(&error, json))
}

fn explain(error: &serde_json::Error, json: &str) -> DecodeError {
    fields! {
        struct Identified { metadata: Identity }
        struct Identity { namespace: Text, name: Text }
    }

    let text = error.to_string();
    let text = text
        .rsplit_once(" at line ")
        .map_or(&*text, |(text, _)| text);
    // serde quotes the value that it found before it says what it expected.
    let problem = match text.rsplit_once("expected ") {
        Some((found, wanted)) if error.classify() == Category::Data => {
            let earlier_lines = json.split_inclusive('\n').take(error.line().max(1) - 1);
            let offset = earlier_lines.map(str::len).sum::<usize>() + error.column();
            let field = field_at(json.as_bytes().get(..offset).unwrap_or_default());
            format!("{field} must be {}", in_plain_words(wanted, found))
        }
        _ => text.to_owned(),
    };
    let identity = serde_json::from_str::<Identified>(json).map(|object| object.metadata);
    DecodeError {
        key: (identity.ok()).map(|Identity { namespace, name }| Key { namespace, name }),
        problem,
        line: error.line(),
        column: error.column(),
    }
}

fn in_plain_words<'a>(wanted: &'a str, found: &str) -> &'a str {
    let is = |what| found.starts_with(what);
    match wanted {
        "a string" if is("invalid type: boolean") => "text, not a boolean; put it in quotes",
        "a string" if is("invalid type: integer") || is("invalid type: floating") => {
            "text, not a number; put it in quotes"
        }
        "a string" => "text",
        "a sequence" => "a list",
        "a boolean" => "true or false",
        "i32" if is("invalid value") => "between -2147483648 and 2147483647",
        "i32" | "i64" | "u32" => "a whole number",
        _ => wanted,
    }
}

/// The path, such as `spec.containers[0].name`, of the value in or after which this JSON stops.
fn field_at(json: &[u8]) -> String {
    enum Step<'a> {
        Key(&'a [u8]),
        Index(usize),
    }

    let json = json.trim_ascii_end();
    // A bracket at the very end opens the value that is wrong.
    let json = json.strip_suffix(b"[").unwrap_or(json);
    let (mut path, mut text, mut at) = (Vec::new(), &json[..0], 0);
    while let Some(&byte) = json.get(at) {
        at += 1;
        match (byte, path.last_mut()) {
            (b'"', _) => {
                let start = at;
                while let Some(&byte) = json.get(at).filter(|&&byte| byte != b'"') {
                    at += 1 + usize::from(byte == b'\\');
                }
                text = json.get(start..at).unwrap_or_default();
                at += 1;
            }
            (b'{', _) => path.push(Step::Key(b"")),
            (b'[', _) => path.push(Step::Index(0)),
            (b'}' | b']', _) => _ = path.pop(),
            (b':', Some(Step::Key(key))) => *key = text,
            (b',', Some(Step::Index(index))) => *index += 1,
            _ => {}
        }
    }
    let steps = path.iter().map(|step| match step {
        Step::Key([]) => String::new(),
        Step::Key(key) => format!(".{:.320}", String::from_utf8_lossy(key)),
        Step::Index(index) => format!("[{index}]"),
    });
    let path = String::from_iter(steps);
    path.strip_prefix('.').unwrap_or("it").to_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::cluster::Kind;

    #[test]
    fn an_error_names_the_field_and_what_it_takes() {
        let container = |fields| json!({"spec": {"containers": [{"name": "a\"]}"}, fields]}});
        for (pod, expected) in [
            (
                json!({"spec": {"priority": "hunter2"}}),
                "spec.priority must be a whole number",
            ),
            (
                json!({"spec": {"priority": [1]}}),
                "spec.priority must be a whole number",
            ),
            (
                json!({"spec": {"priority": 3e9}}),
                "spec.priority must be between -2147483648 and 2147483647",
            ),
            (
                json!({"spec": {"containers": {"a": 1}}}),
                "spec.containers must be a list",
            ),
            (json!({"spec": 1, "status": {}}), "spec must be an object"),
            (
                json!({"metadata": {"labels": {"a": "b", "on": true}}}),
                "metadata.labels.on must be text, not a boolean; put it in quotes",
            ),
            (
                json!({"metadata": {"deletionTimestamp": "hunter2"}}),
                "metadata.deletionTimestamp must be a time, such as 2026-01-31T12:00:00Z",
            ),
            (
                container(json!({"ports": [{"hostPort": 1.5}]})),
                "spec.containers[1].ports[0].hostPort must be a whole number",
            ),
            (
                container(json!({"resources": {"requests": {"cpu": "hunter2"}}})),
                "spec.containers[1].resources.requests.cpu must be a quantity, such as 500m or 2Gi",
            ),
        ] {
            for json in [format!("{pod}"), format!("{pod:#}")] {
                let error = Kind::Pod.decode(json.as_bytes()).unwrap_err();
                assert_eq!(error.to_string(), expected);
            }
        }
    }
}
