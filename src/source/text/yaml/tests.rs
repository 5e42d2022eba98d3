//! Cutting changes nothing: a text reads the same in pieces as it does whole.

use std::io::{self, BufReader, Read};

use fastrand::Rng;

use super::{Pieces, Transcoder, parse};

const DUMP: &str = r#"apiVersion: v1
items:
- kind: Pod
  metadata: &meta
    annotations:
      applied: |+
        - not an item
        ---

# a comment
- kind: Pod
  metadata:
    <<: *meta
    name: "a\tb
      - c"
  spec:
    args:
    - &url --url=http://a#b
    - - 2e+09
-
- {kind: Node, url: *url, name: é}
kind: List
---
- kind: Node
- kind: Pod
...
%YAML 1.2
--- # a comment
kind: Service
ports:
- 80
- 443
"#;

fn dumps() -> [String; 3] {
    let indented = DUMP
        .replace("\n  ", "\n    ")
        .replace("\n-\n", "\n  -\n")
        .replace("\n- ", "\n  - ");
    [DUMP.to_owned(), indented, DUMP.replace('\n', "\r\n")]
}

fn json(text: impl Read, piece_bytes: usize) -> Result<String, String> {
    let json = Transcoder::new(parse(BufReader::new(text), piece_bytes));
    io::read_to_string(json).map_err(|error| error.to_string())
}

fn whole(text: &str) -> Result<String, String> {
    json(text.as_bytes(), usize::MAX)
}

fn in_pieces(text: &str) -> Result<String, String> {
    json(text.as_bytes(), 1)
}

/// The JSON without its line breaks, and the line of each object's kind.
fn located(json: &str) -> (String, Vec<usize>) {
    let kinds = json.match_indices("\"kind\"");
    let lines = kinds.map(|(at, _)| json[..at].matches('\n').count());
    (json.replace('\n', ""), lines.collect())
}

fn mutate(text: &mut String, rng: &mut Rng) {
    const INSERTIONS: [&str; 22] = [
        "",
        " ",
        "\n",
        "\t",
        "- ",
        ": ",
        "# ",
        "'",
        "\"",
        "|",
        ">",
        "&a ",
        "*a",
        "? ",
        "<<: ",
        "[",
        "]",
        "{",
        "}",
        "\n---\n",
        "\n  ",
        "\nitems:\n",
    ];
    let at = text.floor_char_boundary(rng.usize(..text.len()));
    let line = text[..at].rfind('\n').map_or(0, |at| at + 1);
    let value = text[at..].find(' ').map_or(at, |space| at + space + 1);
    let at = rng.choice([at, line, value]).unwrap();
    let end = text.floor_char_boundary(at + rng.choice([0, 0, 1, 2, 9]).unwrap());
    text.replace_range(at..end, rng.choice(INSERTIONS).unwrap());
}

#[test]
fn a_dump_is_cut_between_its_items_and_documents() {
    for text in dumps() {
        assert_eq!(Pieces::new(text.as_bytes(), 1).count(), 6, "{text}");
        assert_eq!(in_pieces(&text).unwrap(), whole(&text).unwrap());
    }
}

#[test]
fn a_mutated_dump_reads_the_same_in_pieces() {
    let rounds = 1000;
    let (mut rng, mut valid) = (Rng::with_seed(1), 0);
    for _ in 0..rounds {
        let mut text = rng.choice(dumps()).unwrap();
        mutate(&mut text, &mut rng);
        match (in_pieces(&text), whole(&text)) {
            (Ok(json), expected) => {
                assert_eq!(located(&json), located(&expected.expect(&text)), "{text}");
                valid += 1;
            }
            // A quote that runs on into the next item is invalid YAML, which the parser lets pass.
            (Err(error), Ok(_)) => assert!(error.contains("quote"), "{error}\n{text}"),
            (Err(_), Err(_)) => {}
        }
    }
    assert!(valid > rounds / 4, "{valid}");
}

#[test]
fn an_error_in_a_later_piece_names_its_line_in_the_whole_text() {
    for (item, message) in [
        (
            "a: b: c",
            "line 4, column 7: mapping values are not allowed in this context",
        ),
        ("*b", "line 4: an alias has no anchor"),
        ("&a [*a]", "line 4: an alias is inside its own anchor"),
    ] {
        let text = format!("items:\n- &a 1\n- 2\n- {item}\n- 3\n");
        assert_eq!(in_pieces(&text).unwrap_err(), message);
    }
}

#[test]
fn an_alias_stands_for_the_latest_anchor_of_its_document() {
    let json = in_pieces("- &a 1\n- &a [&a 2]\n- *a\n").unwrap();
    assert_eq!(json.replace(['\n', ' '], ""), "[1,[2],2]");
    assert!(in_pieces("- &a 1\n---\n- *a\n").is_err());
}

#[test]
fn a_text_that_cannot_be_cut_is_streamed_until_it_ends_or_fails() {
    struct Broken;
    impl Read for Broken {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::other("the disk failed"))
        }
    }

    let text = format!("[{}]", format!("{}, ", "é".repeat(999)).repeat(2500));
    assert_eq!(in_pieces(&text).unwrap().matches('é').count(), 999 * 2500);
    for start in [&text, DUMP] {
        let failing = start.as_bytes().chain(Broken);
        assert_eq!(json(failing, 1).unwrap_err(), "the disk failed");
    }
}
