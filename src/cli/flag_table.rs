//! The manual's table of which command takes which flag, made from the definitions behind `--help`.

use clap::{Arg, Command};

const HEAD: &str = "\
# Flags

`make generate` writes this table from the program's own definitions. Each command's `--help` has examples.

| Flag | Commands | Meaning |
|---|---|---|
";

struct Row {
    flag: String,
    commands: Vec<String>,
    meaning: String,
}

/// The text of `docs/reference/flags.md`. A flag has a row for each of its meanings.
pub(super) fn page(program: &Command) -> String {
    let commands = program.get_subcommands().filter(|it| !it.is_hide_set());
    let of_commands = commands.flat_map(|command| {
        let flags = command.get_arguments();
        flags.map(|flag| (command.get_name(), flag))
    });
    let of_all = program.get_arguments().map(|flag| ("all", flag));
    let mut rows: Vec<Row> = Vec::new();
    for (command, flag) in of_commands.chain(of_all) {
        let Some(long) = flag.get_long().filter(|_| !flag.is_hide_set()) else {
            continue;
        };
        let name = match flag.get_short() {
            Some(short) => format!("`--{long}`, `-{short}`"),
            None => format!("`--{long}`"),
        };
        let meaning = meaning_of(flag);
        match rows
            .iter_mut()
            .find(|row| row.flag == name && row.meaning == meaning)
        {
            Some(row) => row.commands.push(command.to_owned()),
            None => rows.push(Row {
                flag: name,
                commands: vec![command.to_owned()],
                meaning,
            }),
        }
    }
    rows.sort_by(|a, b| a.flag.cmp(&b.flag));
    let lines = rows.iter().map(|row| {
        let commands = row.commands.join(", ");
        format!("| {} | {commands} | {} |\n", row.flag, row.meaning)
    });
    HEAD.to_owned() + &String::from_iter(lines)
}

fn meaning_of(flag: &Arg) -> String {
    let mut meaning = flag.get_help().map(ToString::to_string).unwrap_or_default();
    if flag.get_action().takes_values() {
        let values = flag.get_possible_values();
        let values = Vec::from_iter(values.iter().map(|value| value.get_name()));
        if !values.is_empty() && !flag.is_hide_possible_values_set() {
            meaning += &format!(" [{}]", values.join(", "));
        }
        if let [default] = flag.get_default_values() {
            meaning += &format!(" [default: {}]", default.display());
        }
    }
    meaning.replace('|', "\\|")
}
