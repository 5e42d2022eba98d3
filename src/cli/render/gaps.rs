//! What could not be read, under any answer.

use std::collections::BTreeSet;

use super::document::Document;
use super::text::{PLAIN, Screen, style_of};
use crate::api::{Gap, Verdict};

/// Each gap once, those that bear on the verdict first.
fn gap_lines<'a>(gaps: impl Iterator<Item = &'a Gap>) -> Vec<String> {
    let distinct: BTreeSet<_> = gaps.map(|gap| (!gap.affects_verdict, gap)).collect();
    distinct
        .into_iter()
        .map(|(_, gap)| {
            let weight = if gap.affects_verdict && !gap.effect.ends_with("not Safe.") {
                " This rules out Safe."
            } else {
                ""
            };
            format!("{} {}{weight}", gap.message, gap.effect)
        })
        .collect()
}

pub(crate) fn write_gaps<'a>(screen: &mut Screen, gaps: impl Iterator<Item = &'a Gap>) {
    let lines = gap_lines(gaps);
    if !lines.is_empty() {
        screen.blank();
        screen.line(&[
            (style_of(Verdict::Unknown), "GAPS"),
            (PLAIN, "  what could not be read"),
        ]);
        lines
            .iter()
            .for_each(|line| screen.prose("  - ", PLAIN, line));
    }
}

pub(crate) fn add_gaps<'a>(doc: &mut Document, gaps: impl Iterator<Item = &'a Gap>) {
    let lines = gap_lines(gaps);
    if !lines.is_empty() {
        doc.heading("What could not be read");
        doc.bullets(lines);
    }
}
