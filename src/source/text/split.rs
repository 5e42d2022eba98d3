//! Splits a stream of JSON into Kubernetes objects, through any lists and arrays around them.

use std::io::{BufReader, BufWriter, Read, Seek, Write};
use std::ops::Range;

use serde_json::{Map, Value};
use smol_str::SmolStr;
use tempfile::SpooledTempFile;

use super::window::Window;
use super::{Item, ListHead, Place, Sink, TextError, TypeName, error, format};

/// Lists and arrays inside one another, such as `jq --slurp` makes.
const MAX_WRAPPING: usize = 16;
const SPOOL_MEMORY_BYTES: usize = 8 << 20;

type Result<T = ()> = std::result::Result<T, TextError>;

pub(super) fn split(input: &mut dyn Read, start: Place, sink: &mut dyn Sink) -> Result {
    let mut splitter = Splitter {
        window: Window::new(input, start),
        sink,
        wrapping: 0,
        is_deleted: false,
    };
    splitter.documents()
}

struct Splitter<'a> {
    window: Window<'a>,
    sink: &'a mut dyn Sink,
    wrapping: usize,
    /// Whether this is the inside of a watch event that reports a deletion.
    is_deleted: bool,
}

/// Where the items of a typed list, which have no `kind`, get theirs.
enum Context {
    Known(TypeName),
    /// The list has not named its kind yet, so they wait: on disk, if they are many.
    Pending(BufWriter<SpooledTempFile>),
}

/// The members of an object that say what it is.
#[derive(Default)]
struct Members {
    type_name: TypeName,
    metadata: Range<usize>,
    /// A watch event has these two.
    event_type: Option<SmolStr>,
    object: Range<usize>,
    is_snake_case: bool,
}

#[derive(PartialEq, strum::EnumString)]
#[strum(serialize_all = "camelCase")]
enum Key {
    ApiVersion,
    Kind,
    Metadata,
    Items,
    Type,
    Object,
    #[strum(serialize = "api_version")]
    SnakeCase,
}

impl Key {
    /// Only a key with an escape is parsed, since this runs on the one thread that reads.
    fn of(json: &[u8]) -> Option<Self> {
        match &json[1..json.len() - 1] {
            escaped if escaped.contains(&b'\\') => text(json)?.parse().ok(),
            name => str::from_utf8(name).ok()?.parse().ok(),
        }
    }
}

impl Members {
    fn watch_event(&self) -> Option<&str> {
        let is_event = !self.object.is_empty()
            && (self.type_name.kind.as_ref()).is_none_or(|kind| kind == "WatchEvent");
        self.event_type.as_deref().filter(|_| is_event)
    }
}

impl Splitter<'_> {
    fn documents(&mut self) -> Result {
        let mut context = Context::Known(TypeName::default());
        while let Some(byte) = self.window.peek()? {
            self.window.mark();
            if matches!(byte, b'{' | b'[') {
                self.value(&mut context)?;
            } else if format::is_message(self.window.look(format::MESSAGE_BYTES)?) {
                return Err(TextError::KubectlMessage {
                    line: self.window.place().line,
                    is_among_objects: true,
                });
            } else if !self.skip_separator()? {
                return Err(self.expected("a Kubernetes object or list"));
            }
        }
        Ok(())
    }

    /// What lies between documents when outputs are appended to one file.
    fn skip_separator(&mut self) -> Result<bool> {
        let window = &mut self.window;
        // `kubectl cluster-info dump` prints each container's log among the lists.
        if window.take(b"==== START logs for ")? {
            while window.skip_line()? {
                if window.take(b"==== END logs for ")? {
                    window.skip_line()?;
                    return Ok(true);
                }
            }
            return Err(TextError::cut_short(window.place()));
        }
        // Older releases of it close with a line that says where the dump went.
        if window.take(b"Cluster info dumped to ")? {
            window.skip_line()?;
            return Ok(true);
        }
        Ok(window.take("\u{feff}".as_bytes())? || window.take(b"---")? || window.take(b"null")?)
    }

    fn value(&mut self, context: &mut Context) -> Result {
        let byte = self.window.peek()?;
        self.window.mark();
        match byte {
            Some(b'{') => self.object(context),
            Some(b'[') => self.array(context),
            Some(b',' | b']' | b'}') | None => Err(self.expected("a value")),
            Some(_) => {
                let place = self.window.place();
                TextError::in_syntax(self.window.value()?, place).map_or(Ok(()), Err)
            }
        }
    }

    /// The depth one level further in.
    fn deeper(&self) -> Result<usize> {
        if self.wrapping == MAX_WRAPPING {
            return Err(self.error(format!(
                "lists are nested deeper than the limit of {MAX_WRAPPING} levels"
            )));
        }
        Ok(self.wrapping + 1)
    }

    fn array(&mut self, context: &mut Context) -> Result {
        self.wrapping = self.deeper()?;
        self.window.step();
        if !self.take(b']')? {
            self.value(context)?;
            while self.more(b']')? {
                self.value(context)?;
            }
        }
        self.wrapping -= 1;
        Ok(())
    }

    fn object(&mut self, context: &mut Context) -> Result {
        self.window.step();
        let mut members = Members::default();
        let has_items = !self.take(b'}')?
            && self
                .members(&mut members)
                .map_err(|error| self.window.syntax_error().unwrap_or(error))?;
        let place = self.window.mark_place;
        TextError::check_values(self.window.held(), place)?;
        if members.is_snake_case && (has_items || !members.metadata.is_empty()) {
            return Err(TextError::SnakeCase(place));
        }
        match members.watch_event() {
            Some("ADDED" | "MODIFIED") => return self.event_object(members.object, false),
            Some("DELETED") => return self.event_object(members.object, true),
            Some("BOOKMARK" | "ERROR") => return Ok(()),
            _ => {}
        }
        if has_items {
            return self.list(&members.type_name);
        }
        if members.type_name.of_items().is_some() {
            let head = self.fragment("", "")?;
            return self.sink.list(ListHead(&head));
        }
        let mut item = Item {
            type_name: &members.type_name,
            json: self.window.held(),
            metadata: members.metadata,
            place,
            is_deleted: self.is_deleted,
        };
        match context {
            _ if item.type_name.kind.is_some() => {}
            Context::Known(inherited) => item.type_name = inherited,
            Context::Pending(spool) => return Ok(write_item(spool, &item)?),
        }
        self.sink.item(item);
        Ok(())
    }

    fn event_object(&mut self, object: Range<usize>, is_deleted: bool) -> Result {
        let held = self.window.held();
        let start = self.window.mark_place.after(&held[..object.start]);
        let mut json = &held[object];
        let mut inner = Splitter {
            wrapping: self.deeper()?,
            window: Window::new(&mut json, start),
            sink: self.sink,
            is_deleted,
        };
        inner.documents()
    }

    /// Reads up to the object's end, or up to an `items` array, and then gives true.
    fn members(&mut self, members: &mut Members) -> Result<bool> {
        loop {
            if self.window.peek()? != Some(b'"') {
                return Err(self.expected("a key"));
            }
            let key = Key::of(self.window.value()?);
            if !self.take(b':')? {
                return Err(self.expected("`:`"));
            }
            if self.window.peek()? == Some(b'[') && key == Some(Key::Items) {
                return Ok(true);
            }
            let start = self.window.held().len();
            let value = self.window.value()?;
            let place = start..start + value.len();
            match key {
                Some(Key::ApiVersion) => members.type_name.api_version = text(value),
                Some(Key::Kind) => members.type_name.kind = text(value),
                Some(Key::Metadata) => members.metadata = place,
                Some(Key::Type) => members.event_type = text(value),
                Some(Key::Object) if value.starts_with(b"{") => members.object = place,
                Some(Key::SnakeCase) => members.is_snake_case = true,
                _ => {}
            }
            if !self.more(b'}')? {
                return Ok(false);
            }
        }
    }

    /// Reads a list, from its `items` to its end.
    fn list(&mut self, named_so_far: &TypeName) -> Result {
        let mut head = self.fragment("", "0}")?;
        self.sink.list_begins(ListHead(&head))?;
        let mut context = match named_so_far.kind {
            Some(_) => Context::Known(named_so_far.of_items().unwrap_or_default()),
            None => Context::Pending(BufWriter::new(SpooledTempFile::new(SPOOL_MEMORY_BYTES))),
        };
        self.array(&mut context)?;

        self.window.mark();
        if self.more(b'}')? && self.members(&mut Members::default())? {
            return Err(self.error("a list has `items` twice"));
        }
        head.extend(self.fragment(r#"{"items":0"#, "")?);
        let type_name = ListHead(&head).type_name();
        // YAML that is cut short may still parse, but kubectl ends a list with its kind.
        let kind = type_name.kind.as_deref().unwrap_or_default();
        let is_yaml = self.window.place().column.is_none();
        if is_yaml && type_name.api_version.is_some() && "Lis".starts_with(kind) {
            return Err(self.error("the input is cut short: its list has no kind"));
        }

        if let Context::Pending(spool) = context {
            let spool = spool.into_inner().map_err(|error| error.into_error())?;
            let items = type_name.of_items().unwrap_or_default();
            replay(spool, &items, self.is_deleted, self.sink)?;
        }
        self.sink.list(ListHead(&head))
    }

    /// Parses the bytes held, which `before` and `after` make a whole object.
    fn fragment(&self, before: &str, after: &str) -> Result<Map<String, Value>> {
        let held = self.window.held();
        TextError::check_values(held, self.window.mark_place)?;
        let json = [before.as_bytes(), held, after.as_bytes()].concat();
        serde_json::from_slice(&json).map_err(|error| {
            let offset = error::offset(&error, &json)
                .saturating_sub(before.len())
                .min(held.len());
            TextError::from_serde(&error, self.window.mark_place.after(&held[..offset]))
        })
    }

    fn take(&mut self, byte: u8) -> Result<bool> {
        let found = self.window.peek()? == Some(byte);
        if found {
            self.window.step();
        }
        Ok(found)
    }

    /// After an element or a member: whether another follows, or `close`.
    fn more(&mut self, close: u8) -> Result<bool> {
        if self.take(b',')? {
            Ok(true)
        } else if self.take(close)? {
            Ok(false)
        } else {
            Err(self.expected(&format!("`,` or `{}`", char::from(close))))
        }
    }

    fn error(&self, problem: impl Into<String>) -> TextError {
        TextError::at(self.window.place(), problem)
    }

    fn expected(&mut self, what: &str) -> TextError {
        match self.window.peek() {
            Ok(Some(_)) => self.error(format!("expected {what}")),
            Ok(None) => TextError::cut_short(self.window.place()),
            Err(error) => error,
        }
    }
}

/// A JSON string's text, unless it is empty or no string.
fn text(json: &[u8]) -> Option<SmolStr> {
    let text: SmolStr = serde_json::from_slice(json).ok()?;
    (!text.is_empty()).then_some(text)
}

fn write_item(spool: &mut impl Write, item: &Item<'_>) -> std::io::Result<()> {
    let sizes = [item.json.len(), item.metadata.start, item.metadata.end];
    let [len, start, end] = sizes.map(|size| size as u64);
    let Place { line, column } = item.place;
    let header = [len, start, end, line, column.unwrap_or(0)].map(u64::to_ne_bytes);
    spool.write_all(header.as_flattened())?;
    spool.write_all(item.json)
}

fn replay(
    mut spool: SpooledTempFile,
    type_name: &TypeName,
    is_deleted: bool,
    sink: &mut dyn Sink,
) -> std::io::Result<()> {
    let mut left = spool.stream_position()?;
    spool.rewind()?;
    let mut spool = BufReader::new(spool);
    let (mut header, mut json) = ([[0; 8]; 5], Vec::new());
    while left > 0 {
        spool.read_exact(header.as_flattened_mut())?;
        let [len, start, end, line, column] = header.map(u64::from_ne_bytes);
        json.resize(len as usize, 0);
        spool.read_exact(&mut json)?;
        left -= size_of_val(&header) as u64 + len;
        let column = (column > 0).then_some(column);
        sink.item(Item {
            type_name,
            json: &json,
            metadata: start as usize..end as usize,
            place: Place { line, column },
            is_deleted,
        });
    }
    Ok(())
}
