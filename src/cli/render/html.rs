//! One page that fetches nothing and runs nothing. maud escapes all that is put in it.

use std::io::{self, Write};

use maud::{DOCTYPE, Markup, PreEscaped, html};
use strum::IntoEnumIterator;

use super::causes::{Cause, Line};
use super::chart::Chart;
use super::document::{Block, Document, Table};
use super::text::{Cell, printable, style_of};
use crate::api::Verdict;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

pub(crate) fn write(document: &Document, out: &mut dyn Write) -> io::Result<()> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (printable(&document.full_title())) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                "\n"
                h1 {
                    @if let Some(verdict) = document.verdict { (badge(verdict, &verdict.to_string())) " " }
                    (printable(&document.title))
                }
                @for each in &document.blocks { "\n" (block(each)) }
                "\n"
            }
        }
    };
    writeln!(out, "{}", page.into_string())
}

fn badge(verdict: Verdict, text: &str) -> Markup {
    html! { span.badge.(verdict) { (text) } }
}

fn block(block: &Block) -> Markup {
    html! {
        @match block {
            Block::Heading(text) => h2 { (printable(text)) },
            Block::Section(verdict, text) => h2 { (printable(text)) " " (badge(*verdict, &verdict.to_string())) },
            Block::Paragraph(text) => p { (printable(text)) },
            Block::Bullets(items) => ul { @for item in items { li { (printable(item)) } } },
            Block::Steps(steps) => ol {
                @for (verdict, text) in steps {
                    li { (badge(*verdict, &verdict.to_string())) " " (printable(text)) }
                }
            },
            Block::Table(rows) => (table(rows)),
            Block::Appendix(title, rows) => details { summary { (printable(title)) } (table(rows)) },
            Block::Shell(lines) => pre { @for line in lines { (printable(line)) "\n" } },
            Block::Cause(each) => (cause(each)),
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

fn cause(cause: &Cause) -> Markup {
    html! {
        section.cause.(cause.verdict) {
            h3 { (badge(cause.verdict, &cause.label)) " " (printable(&cause.title)) }
            @for entry in &cause.entries {
                div.entry {
                    @for subject in &entry.subjects { h4 { (printable(subject)) } }
                    @for line in &entry.lines {
                        @match line {
                            Line::Message(text) => p { (printable(text)) },
                            Line::Remedy(text) => p.remedy { (printable(text)) },
                            Line::Command(text) => pre { (printable(text)) },
                            Line::Aside(text) => p.aside { (printable(text)) },
                        }
                    }
                }
            }
            @if let Some(rest) = &cause.rest { p.aside { (printable(rest)) } }
            @if let Some(remedy) = &cause.remedy { p.remedy { (printable(remedy)) } }
        }
    }
}

fn chart(chart: &Chart) -> Markup {
    let percent = |length: f64| format!("{:.2}%", 100.0 * length / chart.length);
    let marks = || chart.lanes.iter().flat_map(|lane| &lane.marks);
    let is_drawn = |verdict: &Verdict| marks().any(|mark| mark.verdict == *verdict);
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
                            i.(mark.verdict) title=(printable(&mark.note))
                                style={ "left:" (percent(mark.start)) ";width:" (percent(mark.end - mark.start)) } {}
                        }
                    }
                }
            }
            figcaption {
                @for verdict in Verdict::iter().rev().filter(is_drawn) { (badge(verdict, &verdict.to_string())) " " }
                (printable(&chart.caption))
            }
        }
    }
}
