//! Markdown for a change ticket. Everything written here is escaped, so a cluster's text stays
//! text.

use std::io::{self, Write};

use super::causes::{Cause, Line};
use super::document::{Block, Document, Table};
use super::text::printable;

pub(crate) fn write(document: &Document, out: &mut dyn Write) -> io::Result<()> {
    let mut blocks = vec![heading(2, &document.full_title())];
    // A cause comes under its team's heading, where there is one.
    let mut cause_level = 3;
    for block in &document.blocks {
        match block {
            Block::Heading(text) => blocks.push(heading(3, text)),
            Block::Section(verdict, text) => {
                blocks.push(heading(3, &format!("{text}: {verdict}")));
                cause_level = 4;
            }
            Block::Paragraph(text) => blocks.push(escaped(text)),
            Block::Bullets(items) => blocks.push(list("-", items)),
            Block::Steps(steps) => {
                let steps = steps
                    .iter()
                    .map(|(verdict, text)| format!("{verdict}: {text}"));
                blocks.push(list("1.", steps));
            }
            Block::Table(rows) => blocks.push(table(rows)),
            Block::Appendix(title, rows) => blocks.extend([heading(3, title), table(rows)]),
            Block::Shell(lines) => blocks.push(shell(lines)),
            Block::Cause(each) => blocks.extend(cause(cause_level, each)),
            Block::Chart(_) => {}
        }
    }
    writeln!(out, "{}", blocks.join("\n\n"))
}

fn heading(level: usize, text: &str) -> String {
    format!("{} {}", "#".repeat(level), escaped(text))
}

fn list(marker: &str, items: impl IntoIterator<Item: AsRef<str>>) -> String {
    let item = |text: &str| format!("{marker} {}", escaped(text));
    Vec::from_iter(items.into_iter().map(|text| item(text.as_ref()))).join("\n")
}

fn table(Table { header, rows }: &Table) -> String {
    let mut table = format!(
        "| {} |\n|{}",
        header.join(" | "),
        "---|".repeat(header.len())
    );
    for row in rows {
        let cells: Vec<String> = row.iter().map(|cell| escaped(&cell.1)).collect();
        table += &format!("\n| {} |", cells.join(" | "));
    }
    table
}

/// Each line starts with a command's name, so none can close the fence.
fn shell(lines: &[String]) -> String {
    let lines: Vec<_> = lines.iter().map(|line| printable(line)).collect();
    format!("```sh\n{}\n```", lines.join("\n"))
}

fn cause(level: usize, cause: &Cause) -> Vec<String> {
    let entries = cause.entries.iter().map(|entry| {
        let (mut text, mut commands) = (entry.subjects.join("; ") + ".", Vec::new());
        for line in &entry.lines {
            match line {
                Line::Message(said) | Line::Aside(said) => text += &format!(" {said}"),
                Line::Remedy(said) => text += &format!(" Remedy: {said}"),
                Line::Command(command) => commands.push(command.clone()),
            }
        }
        match commands.is_empty() {
            true => list("-", [text]),
            false => list("-", [text]) + &format!("\n{}", shell(&commands)).replace('\n', "\n  "),
        }
    });
    let title = format!("{}: {}", cause.label, cause.title);
    let mut blocks = vec![heading(level, &title), Vec::from_iter(entries).join("\n")];
    blocks.extend(cause.rest.as_deref().map(escaped));
    blocks.extend((cause.remedy.iter()).map(|remedy| escaped(&format!("Remedy: {remedy}"))));
    blocks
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
