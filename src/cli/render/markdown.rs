//! Markdown for a change ticket. Everything written here is escaped, so a cluster's text stays
//! text.

use std::io::{self, Write};

use super::text::{Cell, printable};

#[derive(Default)]
pub(crate) struct Markdown(String);

impl Markdown {
    pub(crate) fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(self.0.as_bytes())
    }

    pub(crate) fn heading(&mut self, level: usize, text: &str) {
        self.block(&format!("{} {}", "#".repeat(level), escaped(text)));
    }

    pub(crate) fn paragraph(&mut self, text: &str) {
        self.block(&escaped(text));
    }

    pub(crate) fn bullets(&mut self, items: impl IntoIterator<Item = impl AsRef<str>>) {
        let lines: Vec<String> = items
            .into_iter()
            .map(|item| format!("- {}", escaped(item.as_ref())))
            .collect();
        if !lines.is_empty() {
            self.block(&lines.join("\n"));
        }
    }

    pub(crate) fn table(&mut self, header: &[&str], rows: &[Vec<Cell>]) {
        let mut table = format!(
            "| {} |\n|{}",
            header.join(" | "),
            "---|".repeat(header.len())
        );
        for row in rows {
            let cells: Vec<String> = row.iter().map(|cell| escaped(&cell.1)).collect();
            table += &format!("\n| {} |", cells.join(" | "));
        }
        self.block(&table);
    }

    /// Each line starts with a command's name, so none can close the fence.
    pub(crate) fn shell(&mut self, lines: &[String]) {
        let lines: Vec<_> = lines.iter().map(|line| printable(line)).collect();
        self.block(&format!("```sh\n{}\n```", lines.join("\n")));
    }

    fn block(&mut self, block: &str) {
        if !self.0.is_empty() {
            self.0.push('\n');
        }
        self.0 += block;
        self.0.push('\n');
    }
}

fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    for c in printable(text).chars() {
        match c {
            // Entities, since not every renderer lets a backslash escape HTML.
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' | '@' => {
                escaped.extend(['\\', c])
            }
            _ => escaped.push(c),
        }
    }
    escaped
}
