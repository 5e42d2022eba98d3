//! Tells what a text is from its opening.

use memchr::memmem;

use super::{FIRST_LINE, TextError};

pub(super) enum Format {
    Json,
    Yaml,
}

impl Format {
    /// Refuses a table or `kubectl describe`, what Python prints for an object of its Kubernetes
    /// client, and what kubectl wrote to standard error.
    pub(super) fn of(opening: &[u8]) -> Result<Self, TextError> {
        let text = opening.trim_ascii_start();
        let starts = |prefixes: &[&str]| prefixes.iter().any(|it| text.starts_with(it.as_bytes()));
        if starts(&["NAME ", "NAMESPACE ", "NAME\t", "NAMESPACE\t", "Name:  "]) {
            Err(TextError::ForPeople)
        } else if starts(&["{'api_version'", "[{'api_version'"]) {
            Err(TextError::SnakeCase(FIRST_LINE))
        } else if is_message(text) {
            Err(TextError::KubectlMessage {
                line: 1,
                // A refusal stands in place of the objects that were asked for.
                is_among_objects: starts(&["Error from server"]) || mentions_objects(opening),
            })
        } else if starts(&["{", "["]) {
            // YAML's flow style opens with the same brackets, but leaves its keys unquoted.
            let first = text.iter().find(|byte| !b" \t\r\n{[".contains(byte));
            let is_yaml = first.is_some_and(|byte| byte.is_ascii_alphabetic() || *byte == b'#');
            Ok(if is_yaml { Self::Yaml } else { Self::Json })
        } else {
            Ok(Self::Yaml)
        }
    }
}

/// Turns kubectl's warnings above YAML into comments. To a YAML parser they are keys, or errors.
pub(super) fn comment_out_warnings(opening: &mut [u8]) {
    let lines = opening.split_inclusive(|&byte| byte == b'\n');
    let warnings = lines.take_while(|line| line.starts_with(b"Warning: "));
    let (warnings, rest) = opening.split_at_mut(warnings.map(<[u8]>::len).sum());
    if mentions_objects(rest) && matches!(Format::of(rest), Ok(Format::Yaml)) {
        (warnings.split_inclusive_mut(|&byte| byte == b'\n')).for_each(|line| line[0] = b'#');
    }
}

/// Enough of a line for `is_message`.
pub(super) const MESSAGE_BYTES: usize = 20;

/// Whether a line opens as kubectl's warnings and errors do, or as its log does: `W0131 12:00`.
pub(super) fn is_message(line: &[u8]) -> bool {
    let words = ["Warning: ", "WARNING: ", "Error from server", "error: "];
    words.iter().any(|word| line.starts_with(word.as_bytes()))
        || matches!(line, [b'I' | b'W' | b'E', a, b, c, d, b' ', _, _, b':', ..]
            if [a, b, c, d].into_iter().all(u8::is_ascii_digit))
}

fn mentions_objects(opening: &[u8]) -> bool {
    ["apiVersion", "items", "metadata"]
        .iter()
        .any(|word| memmem::find(opening, word.as_bytes()).is_some())
}

/// Whether a text opens as the output of kubectl, the API server or one of its clients does.
pub(super) fn opens_with_objects(opening: &[u8]) -> bool {
    let start = opening.iter().position(|it| !b" \t\r\n{[\"'-".contains(it));
    let text = &opening[start.unwrap_or_default()..];
    match text.split(|byte| b"\"':".contains(byte)).next() {
        Some(b"apiVersion" | b"kind") => true,
        Some(b"type" | b"object" | b"api_version") => mentions_objects(opening),
        // Unlike a program's log, it goes on with a document.
        _ if is_message(text) => {
            let mut lines = text.split_inclusive(|&byte| byte == b'\n');
            let skipped = lines.by_ref().take_while(|line| is_message(line));
            let rest = &text[skipped.map(<[u8]>::len).sum()..];
            opens_with_objects(rest)
        }
        _ => false,
    }
}
