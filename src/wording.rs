//! Lists, counts and durations, as every message words them.

/// `a`, `a and b`, or `a, b, c and 4 more`.
pub(crate) fn some_of(items: impl IntoIterator<Item: ToString>) -> String {
    at_most(3, items)
}

/// Like [`some_of`], but naming up to `limit` items.
pub(crate) fn at_most(limit: usize, items: impl IntoIterator<Item: ToString>) -> String {
    let mut items = items.into_iter();
    let mut shown: Vec<_> = items
        .by_ref()
        .take(limit)
        .map(|item| item.to_string())
        .collect();
    let last = match items.count() {
        0 => shown.pop().unwrap_or_default(),
        more => format!("{more} more"),
    };
    if shown.is_empty() {
        last
    } else {
        format!("{} and {last}", shown.join(", "))
    }
}

pub(crate) fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    let first = letters.next().into_iter().flat_map(char::to_uppercase);
    first.chain(letters).collect()
}

/// One word of a command, quoted if a shell would read anything into it.
pub(crate) fn shell_word(word: &str) -> String {
    // No argument can hold a NUL, so it makes no difference how one is quoted.
    let quoter = shlex::Quoter::new().allow_nul(true);
    let quote = |text: &str| quoter.quote(text).expect("NUL is allowed").into_owned();
    // shlex also quotes `=` and `,`, which are harmless in a word such as `--selector=a=b,c=d`.
    let rest = word.replace(['=', ','], "");
    if quote(&rest) == rest {
        word.to_owned()
    } else {
        quote(word)
    }
}

/// A node's name in a command. One from a file could pass for a flag.
pub(crate) fn node_word(name: &str) -> String {
    match name.starts_with('-') {
        true => shell_word(&format!("node/{name}")),
        false => shell_word(name),
    }
}

/// `1 pod`, `2 pods`, `2 batches`.
pub(crate) fn counted(number: impl ToString, noun: &str) -> String {
    let number = number.to_string();
    let ending = match number.as_str() {
        "1" => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{number} {noun}{ending}")
}

/// `45 s`, `5 min 3 s`, `2 h`, `3 d 4 h`: the largest unit, and the next if it is not zero.
pub(crate) fn duration(seconds: i64) -> String {
    const UNITS: [(i64, &str); 4] = [(86_400, "d"), (3_600, "h"), (60, "min"), (1, "s")];
    let largest = UNITS.iter().position(|(size, _)| seconds >= *size);
    match UNITS[largest.unwrap_or(UNITS.len() - 1)..] {
        [(size, unit), (next, next_unit), ..] if seconds % size >= next => {
            format!(
                "{} {unit} {} {next_unit}",
                seconds / size,
                seconds % size / next
            )
        }
        [(size, unit), ..] => format!("{} {unit}", seconds / size),
        [] => unreachable!("the index is that of a unit"),
    }
}

/// `2026-01-31 12:00 UTC`.
pub(crate) fn clock(time: impl Into<jiff::Timestamp>) -> String {
    time.into().strftime("%F %R UTC").to_string()
}

/// The end of a message about a name that is not among `known`.
pub(crate) fn nearest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> String {
    // A short host name is near its full one, however long the domain.
    let mut ranked: Vec<_> = known
        .map(|known| {
            (
                !known.contains(name),
                strsim::damerau_levenshtein(name, known),
                known,
            )
        })
        .collect();
    ranked.sort_unstable();
    let names: Vec<&str> = ranked.iter().take(3).map(|(.., name)| *name).collect();
    if names.is_empty() {
        String::new()
    } else {
        format!("; the nearest: {}", names.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::{at_most, duration, shell_word, some_of};

    #[test]
    fn only_a_word_that_a_shell_would_interpret_is_quoted() {
        for word in ["--replicas=2", "deployment/web", "--selector=a=b,c=d"] {
            assert_eq!(shell_word(word), word);
        }
        assert_eq!(
            ["", "--context=a b", "$(id)", "it's", r#"{"a":1,"b":2}"#].map(shell_word),
            [
                "''",
                "'--context=a b'",
                "'$(id)'",
                r#""it's""#,
                r#"'{"a":1,"b":2}'"#
            ]
        );
    }

    #[test]
    fn a_duration_has_at_most_two_units() {
        assert_eq!(
            [0, 45, 303, 7_230, 274_000].map(duration),
            ["0 s", "45 s", "5 min 3 s", "2 h", "3 d 4 h"]
        );
    }

    #[test]
    fn a_list_names_its_first_items_and_counts_the_rest() {
        let lists = [0, 1, 2, 3, 5].map(|length| some_of(1..=length));
        assert_eq!(
            lists,
            ["", "1", "1 and 2", "1, 2 and 3", "1, 2, 3 and 2 more"]
        );
        assert_eq!(at_most(1, ["a", "b"]), "a and 1 more");
    }
}
