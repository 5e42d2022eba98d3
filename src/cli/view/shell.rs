//! Commands for the reader to paste.

use std::collections::BTreeMap;

use crate::wording::{node_word, shell_word};

/// Past this many nodes, those that need the same flags share a loop.
const SEPARATE_DRAINS: usize = 8;

/// The flags are quoted here, and the subject must be quoted already.
pub(super) fn kubectl(verb: &str, subject: &str, flags: &[String]) -> String {
    let flags = flags.iter().map(|flag| format!(" {}", shell_word(flag)));
    format!("kubectl {verb} {subject}{}", flags.collect::<String>())
}

/// What a forecast is of: all the nodes cordoned, and then one kubectl each, with its flags.
pub(super) fn drain_commands(nodes: &[(&str, &[String])], connection: &[String]) -> Vec<String> {
    let kubectl = |verb: &str, subject: &str, flags: &[String]| {
        kubectl(verb, subject, &[flags, connection].concat())
    };
    let words: Vec<String> = nodes.iter().map(|(name, _)| node_word(name)).collect();
    let drains = words
        .iter()
        .zip(nodes)
        .map(|(word, (_, flags))| (word.as_str(), *flags));
    if nodes.len() == 1 {
        return drains
            .map(|(word, flags)| kubectl("drain", word, flags))
            .collect();
    }

    let mut commands = vec![kubectl("cordon", &words.join(" "), &[])];
    if nodes.len() <= SEPARATE_DRAINS {
        commands.extend(drains.map(|(word, flags)| kubectl("drain", word, flags) + " &"));
    } else {
        let mut alike: BTreeMap<&[String], Vec<&str>> = BTreeMap::new();
        drains.for_each(|(word, flags)| alike.entry(flags).or_default().push(word));
        commands.extend(alike.iter().map(|(flags, words)| {
            format!(
                "for node in {}; do {} & done",
                words.join(" "),
                kubectl("drain", "\"$node\"", flags)
            )
        }));
    }
    commands.push("wait".into());
    commands
}

#[cfg(test)]
mod tests {
    use super::drain_commands;

    #[test]
    fn many_nodes_are_drained_in_a_loop_for_each_set_of_flags() {
        let force = ["--force".to_owned()];
        let mut nodes = ["a", "b", "c", "d", "e", "f", "g", "h", "-i"].map(|name| (name, &[][..]));
        nodes[1].1 = &force;
        assert_eq!(
            drain_commands(&nodes, &["--context=my prod".to_owned()]),
            [
                "kubectl cordon a b c d e f g h node/-i '--context=my prod'",
                "for node in a c d e f g h node/-i; do kubectl drain \"$node\" '--context=my \
                 prod' & done",
                "for node in b; do kubectl drain \"$node\" --force '--context=my prod' & done",
                "wait",
            ]
        );
    }
}
