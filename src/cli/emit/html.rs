//! One page that fetches nothing and runs nothing. maud escapes all that is put in it.

use std::io::{self, Write};

use maud::{DOCTYPE, Markup, PreEscaped, html};
use strum::IntoEnumIterator;

use super::screen::{Cell, printable, style_of};
use crate::api::Verdict;
use crate::cli::view::Chart;
use crate::cli::view::document::{Block, Document, Line, Section, Table, Tone};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";
/// A longer table is folded, so that it does not push the problems off the page.
const LONGEST_OPEN_TABLE: usize = 40;

pub(crate) fn write(document: &Document, out: &mut dyn Write) -> io::Result<()> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (document.verdict) ": " (printable(&document.subject)) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                "\n"
                h1 { (printable(&document.headline)) }
                p { (badge(Tone::Of(document.verdict))) " " (printable(&document.subject)) }
                @for each in &document.blocks { "\n" (block(each)) }
                "\n"
            }
        }
    };
    writeln!(out, "{}", page.into_string())
}

fn badge(tone: Tone) -> Markup {
    html! { span.badge.(tone) { (tone) } }
}

fn block(block: &Block) -> Markup {
    html! {
        @match block {
            Block::Paragraph(text) => p { (printable(text)) },
            Block::Aside(text) => p.aside { (printable(text)) },
            Block::Team(None, title) => h2 { (printable(title)) },
            Block::Team(Some(verdict), title) => h2 { (printable(title)) " " (badge(Tone::Of(*verdict))) },
            Block::Section(each) => (section(each)),
            Block::Bullets(title, items) => {
                h2 { (title) }
                ul { @for item in items { li { (printable(item)) } } }
            },
            Block::Table(rows) if rows.rows.len() <= LONGEST_OPEN_TABLE => (table(rows)),
            Block::Table(rows) => details { summary { (rows.rows.len()) " rows" } (table(rows)) },
            Block::Appendix(title, rows) => details { summary { (title) } (table(rows)) },
            Block::Shell(title, lines) => {
                h2 { (title) }
                pre { @for line in lines { (printable(line)) "\n" } }
            },
            Block::Chart(each) => (chart(each)),
        }
    }
}

fn table(table: &Table) -> Markup {
    let verdict = |style| Verdict::iter().find(|verdict| style_of(*verdict) == style);
    html! {
        table {
            thead { tr { @for title in &table.header { th { (title) } } } }
            tbody {
                @for row in &table.rows {
                    "\n"
                    tr { @for Cell(style, text) in row { td class=[verdict(*style)] { (printable(text)) } } }
                }
            }
        }
    }
}

fn section(section: &Section) -> Markup {
    html! {
        section.(section.tone) {
            h3 { span.badge { (section.heading) } }
            @for entry in &section.entries {
                div.entry {
                    h4 { (printable(&entry.subject)) }
                    p { (printable(&entry.message)) }
                    @for line in &entry.lines {
                        @match line {
                            Line::Detail(text) => p { (printable(text)) },
                            Line::Remedy(text) => p.remedy { (printable(text)) },
                            Line::Command(text) => pre { (printable(text)) },
                        }
                    }
                }
            }
            @if let Some(rest) = &section.rest { p.aside { (printable(rest)) } }
        }
    }
}

fn chart(chart: &Chart) -> Markup {
    let percent = |length: f64| format!("{:.2}%", 100.0 * length / chart.length);
    let marks = || chart.lanes.iter().flat_map(|lane| &lane.marks);
    let tones = Verdict::iter().rev().map(Tone::Of).chain([Tone::Waived]);
    let legend = tones.filter(|tone| marks().any(|mark| mark.tone == *tone));
    html! {
        figure {
            div.chart {
                span {}
                div.axis {
                    @for (at, label) in &chart.ticks {
                        span style={ "left:" (percent(*at)) ";width:" (percent(chart.length / chart.ticks.len() as f64)) }
                            { (printable(label)) }
                    }
                }
                @for lane in &chart.lanes {
                    "\n"
                    span title=(printable(&lane.label)) { (printable(&lane.label)) }
                    div.lane {
                        @for mark in &lane.marks {
                            i.(mark.tone) title=(printable(&mark.note))
                                style={ "left:" (percent(mark.start)) ";width:" (percent(mark.end - mark.start)) } {}
                        }
                    }
                }
            }
            figcaption {
                @for tone in legend { (badge(tone)) " " }
                (printable(&chart.caption))
            }
        }
    }
}
