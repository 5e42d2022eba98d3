//! A document for a terminal.

use std::io::{self, Write};

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::screen::{BOLD, DIM, PLAIN, Screen, printable, style_of};
use crate::cli::view::document::{Block, Document, Line, Section, Tone};

/// An answer is folded to fit a screen of this width, whatever the terminal's is.
const USUAL_WIDTH: usize = 120;
/// Messages line up after the subjects that are no wider than this.
const WIDEST_SUBJECT: usize = 44;

/// `is_wide` adds the appendices.
pub(crate) fn write(document: &Document, is_wide: bool, out: &mut dyn Write) -> io::Result<()> {
    let mut screen = Screen::new();
    draw(document, is_wide, &mut screen);
    screen.write(out)
}

/// How many lines it takes on a usual screen.
pub(crate) fn height(document: &Document) -> usize {
    let mut screen = Screen::of_width(USUAL_WIDTH);
    draw(document, false, &mut screen);
    screen.height()
}

pub(crate) fn height_of(blocks: &[Block]) -> usize {
    let mut screen = Screen::of_width(USUAL_WIDTH);
    draw_blocks(blocks, false, &mut screen);
    // A blank line may follow them.
    screen.height() + 1
}

fn draw(document: &Document, is_wide: bool, screen: &mut Screen) {
    screen.prose("", BOLD, &document.headline);
    let verdict = format!("{}:", document.verdict);
    let subject = format!("{}.", document.subject.trim_end_matches('.'));
    screen.labelled("", (style_of(document.verdict), &verdict), 1, &subject);
    draw_blocks(&document.blocks, is_wide, screen);
}

fn draw_blocks(blocks: &[Block], is_wide: bool, screen: &mut Screen) {
    let mut last: Option<&Block> = None;
    for block in blocks {
        if matches!(block, Block::Chart(_)) || (matches!(block, Block::Appendix(..)) && !is_wide) {
            continue;
        }
        let follows_closely = match block {
            Block::Paragraph(_) | Block::Aside(_) => {
                !matches!(last, Some(Block::Section(_) | Block::Appendix(..)))
            }
            Block::Section(_) => matches!(last, Some(Block::Section(_) | Block::Team(..))),
            _ => false,
        };
        if !follows_closely {
            screen.blank();
        }
        draw_block(block, screen);
        last = Some(block);
    }
}

fn draw_block(block: &Block, screen: &mut Screen) {
    match block {
        Block::Paragraph(text) => screen.prose("", PLAIN, text),
        Block::Aside(text) => screen.prose("", DIM, text),
        Block::Team(None, title) => screen.line(&[(DIM, "== "), (BOLD, title)]),
        Block::Team(Some(verdict), title) => {
            let word = verdict.to_string();
            screen.line(&[
                (DIM, "== "),
                (BOLD, title),
                (PLAIN, ": "),
                (style_of(*verdict), &word),
            ]);
        }
        Block::Section(section) => draw_section(section, screen),
        Block::Bullets(title, items) => {
            screen.line(&[(BOLD, title), (BOLD, ":")]);
            for item in items {
                screen.prose("  - ", PLAIN, item);
            }
        }
        Block::Table(table) => screen.table(&table.header, &table.rows, true),
        Block::Appendix(_, table) => screen.table(&table.header, &table.rows, false),
        Block::Shell(title, commands) => {
            screen.line(&[(BOLD, title), (BOLD, ":")]);
            for command in commands {
                screen.line(&[(PLAIN, "  "), (PLAIN, command)]);
            }
        }
        Block::Chart(_) => {}
    }
}

fn style_of_tone(tone: Tone) -> Style {
    match tone {
        Tone::Waived => DIM,
        Tone::Of(verdict) => style_of(verdict),
    }
}

fn draw_section(section: &Section, screen: &mut Screen) {
    screen.line(&[(style_of_tone(section.tone), section.heading)]);
    let widths = Vec::from_iter(
        section
            .entries
            .iter()
            .map(|entry| printable(&entry.subject).width()),
    );
    let column = widths
        .iter()
        .copied()
        .filter(|&width| width <= WIDEST_SUBJECT)
        .max();
    for (entry, width) in section.entries.iter().zip(&widths) {
        let aligned = column.unwrap_or(0).saturating_sub(*width) + 2;
        let fits = screen.has_room_for(2 + width + aligned + printable(&entry.message).width());
        screen.labelled(
            "  ",
            (BOLD, &entry.subject),
            if fits { aligned } else { 2 },
            &entry.message,
        );
        for line in &entry.lines {
            match line {
                Line::Detail(text) => screen.prose("    ", PLAIN, text),
                Line::Remedy(text) => screen.prose("    -> ", PLAIN, text),
                // Never wrapped, so that it can be pasted.
                Line::Command(text) => screen.line(&[(PLAIN, "    "), (BOLD, text)]),
            }
        }
    }
    if let Some(rest) = &section.rest {
        screen.prose("  ", DIM, rest);
    }
}
