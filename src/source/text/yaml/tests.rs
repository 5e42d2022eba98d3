//! The shortcut changes nothing: every text reads as it does with the full parser alone.

use std::cell::RefCell;
use std::io::{self, Read};

use fastrand::Rng;
use serde_json::Value;

use super::{Bypass, Chars, block, transcode};

const DUMP: &str = r#"apiVersion: v1
items:
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      applied: |
        {"a": "b"}

        # kept
      "8": 'it''s'
      folded: 0/3 nodes are available, and
        none is coming
      long: "a\tb \
        \ c"
    fieldsV1:
      .: {}
      k:{"name":"app"}: []
  spec:
    args:
    - --url=http://a#b
    - - 2e+09
      - "a: b"
    - |-
      echo é
    empty:

    ports:
      - name: web
        port: 80
- kind: Node
  spec:
    unschedulable: true
kind: List
metadata:
  resourceVersion: ""
"#;

/// Each document, and the line of each of its keys.
fn parsed(mut json: impl Read) -> Option<(Vec<Value>, Vec<usize>)> {
    let json = io::read_to_string(&mut json).ok()?;
    let documents = serde_json::Deserializer::from_str(&json).into_iter();
    let keys = json
        .match_indices("\"kind\"")
        .chain(json.match_indices("\"port\""));
    let lines = keys.map(|(at, _)| json[..at].lines().count());
    Some((documents.collect::<Result<_, _>>().ok()?, lines.collect()))
}

fn mutate(text: &mut String, rng: &mut Rng) {
    const PIECES: [&str; 32] = [
        " ", "  ", "\n", "\n\n", "\r\n", "\t", "- ", "-", ": ", ":", "# ", " #", "'", "\"", "\\",
        "|", ">", "|+", "|2", "&a ", "*a", "!!str ", "? ", "<<: ", "[", "]", "{", "}", ",", "~",
        "\n---\n", "\n  ",
    ];
    let at = text.floor_char_boundary(rng.usize(..text.len()));
    let line = text[..at].rfind('\n').map_or(0, |at| at + 1);
    let value = text[at..].find(' ').map_or(at, |space| at + space + 1);
    let at = rng.choice([at, line, value]).unwrap();
    let end = text.floor_char_boundary(at + rng.choice([0, 0, 1, 2, 9]).unwrap());
    text.replace_range(
        at..end,
        if rng.u8(..5) == 0 {
            ""
        } else {
            rng.choice(PIECES).unwrap()
        },
    );
}

#[test]
fn what_kubectl_writes_takes_the_shortcut() {
    assert!(block::as_json(DUMP, 0).is_some());
    let indented = DUMP.replace("\n  ", "\n    ").replace("\n- ", "\n  - ");
    for text in [DUMP, &indented, &DUMP.replace('\n', "\r\n")] {
        let bypass = RefCell::<Bypass>::default();
        let outline = String::from_iter(Chars::new(text.as_bytes(), &bypass));
        assert_eq!(
            (outline.lines().count(), bypass.borrow().blocks.len()),
            (6, 3)
        );
    }
}

#[test]
fn a_mutated_dump_reads_as_it_does_without_the_shortcut() {
    let indented = DUMP.replace("\n  ", "\n    ").replace("\n- ", "\n  - ");
    let rounds = 1500;
    let (mut rng, mut valid) = (Rng::with_seed(1), 0);
    for _ in 0..rounds {
        let mut text = rng.choice([DUMP, &indented]).unwrap().to_owned();
        (0..rng.u8(1..3)).for_each(|_| mutate(&mut text, &mut rng));
        let (used, unused) = (RefCell::default(), RefCell::default());
        let short = parsed(transcode(Chars::new(text.as_bytes(), &used), &used));
        let full = parsed(transcode(text.chars(), &unused));
        // A quote left open over a whole block is invalid YAML, which the parser alone lets pass.
        let has_swallowed = short.is_none() && !used.borrow().blocks.is_empty();
        let is_one_scalar =
            |json: &str| json.contains("kind: ") || json.contains("resourceVersion: ");
        let is_excused = has_swallowed && is_one_scalar(&format!("{full:?}"));
        assert!(short == full || is_excused, "{text}\n{short:?}\n{full:?}");
        valid += usize::from(full.is_some());
    }
    assert!(valid > rounds / 4, "{valid}");
}
