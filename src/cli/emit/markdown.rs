//! Markdown for a change ticket. Everything written here is escaped, so a cluster's text stays
//! text.

use std::io::{self, Write};

use super::screen::printable;
use crate::cli::view::document::{Block, Document, Entry, Line, Section, Table};

pub(crate) fn write(document: &Document, out: &mut dyn Write) -> io::Result<()> {
    let subject = format!(
        "{}: {}.",
        document.verdict,
        document.subject.trim_end_matches('.')
    );
    let mut blocks = vec![heading(2, &document.headline), escaped(&subject)];
    // A section comes under its team's heading, where there is one.
    let mut level = 3;
    for block in &document.blocks {
        match block {
            Block::Paragraph(text) | Block::Aside(text) => blocks.push(escaped(text)),
            Block::Team(verdict, title) => {
                let verdict = verdict.map(|it| format!(": {it}")).unwrap_or_default();
                blocks.push(heading(3, &format!("{title}{verdict}")));
                level = 4;
            }
            Block::Section(each) => blocks.extend(section(level, each)),
            Block::Bullets(title, items) => blocks.extend([heading(3, title), list(items)]),
            Block::Table(rows) => blocks.push(table(rows)),
            Block::Appendix(title, rows) => blocks.extend([heading(3, title), table(rows)]),
            Block::Shell(title, lines) => blocks.extend([heading(3, title), shell(lines)]),
            Block::Chart(_) => {}
        }
    }
    writeln!(out, "{}", blocks.join("\n\n"))
}

fn heading(level: usize, text: &str) -> String {
    format!("{} {}", "#".repeat(level), escaped(text))
}

fn list(items: &[String]) -> String {
    Vec::from_iter(items.iter().map(|text| format!("- {}", escaped(text)))).join("\n")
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

fn section(level: usize, section: &Section) -> Vec<String> {
    let entries = Vec::from_iter(section.entries.iter().map(entry)).join("\n");
    let mut blocks = vec![heading(level, section.heading), entries];
    blocks.extend(section.rest.as_deref().map(escaped));
    blocks
}

fn entry(entry: &Entry) -> String {
    let (mut text, mut commands) = (entry.message.clone(), Vec::new());
    for line in &entry.lines {
        match line {
            Line::Detail(said) => text += &format!(" {said}"),
            Line::Remedy(said) => text += &format!(" Remedy: {said}"),
            Line::Command(command) => commands.push(command.clone()),
        }
    }
    let item = format!("- **{}**: {}", escaped(&entry.subject), escaped(&text));
    if commands.is_empty() {
        item
    } else {
        item + &format!("\n{}", shell(&commands)).replace('\n', "\n  ")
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
