//! Commands for the reader to paste.

/// A kubectl command on some nodes.
pub(crate) fn kubectl(verb: &str, nodes: &[&str], flags: &[&[String]]) -> String {
    // A name from a file could pass for a flag.
    let nodes = nodes.iter().map(|node| {
        quoted(&format!(
            "{}{node}",
            if node.starts_with('-') { "node/" } else { "" }
        ))
    });
    let flags = flags.iter().copied().flatten().map(|flag| quoted(flag));
    format!(
        "kubectl {verb} {}",
        nodes.chain(flags).collect::<Vec<_>>().join(" ")
    )
}

fn quoted(word: &str) -> String {
    match word
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_./:=@,".contains(c))
    {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}
