//! Where an object is written.

use std::fmt;
use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::charts::Template;
use super::files::STDIN_NAME;
use crate::cluster::Text;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Location {
    /// The input that it was read from.
    pub(crate) file: Text,
    /// Where it starts in that input. Its template has other lines.
    pub(crate) line: u64,
    pub(crate) template: Option<Arc<Template>>,
}

/// As editors and terminals follow it.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, line, .. } = self;
        match (self.template.as_deref(), file.as_str()) {
            (None, STDIN_NAME) => write!(f, "line {line}"),
            (None, _) => write!(f, "{file}:{line}"),
            (Some(template), _) if template.file.is_some() || file == STDIN_NAME => template.fmt(f),
            (Some(template), _) => write!(f, "{}, rendered at {file}:{line}", template.source),
        }
    }
}

impl Serialize for Location {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct InInput<'a> {
            file: &'a str,
            line: u64,
        }

        #[derive(Serialize)]
        struct InTemplate<'a> {
            file: String,
            source: &'a str,
            rendered: InInput<'a>,
        }

        let in_input = InInput {
            file: &self.file,
            line: self.line,
        };
        let Some(template) = self.template.as_deref() else {
            return in_input.serialize(serializer);
        };
        let in_template = InTemplate {
            file: template.to_string(),
            source: &template.source,
            rendered: in_input,
        };
        in_template.serialize(serializer)
    }
}
