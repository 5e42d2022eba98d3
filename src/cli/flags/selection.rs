//! Which nodes a command is about: by name, or by a label selector as kubectl reads it.

use std::str::FromStr;

use anyhow::{Result, bail};

use crate::cli::input::LoadedInput;
use crate::cluster::{Labels, Requirement, Text};
use crate::wording::nearest;

#[derive(clap::Args)]
pub(crate) struct Selection {
    /// Nodes, as NAME or node/NAME
    #[arg(value_name = "NODE", value_parser = node_name)]
    nodes: Vec<String>,

    /// Choose nodes by label, such as pool=blue or 'zone in (a,b),!spot'
    #[arg(short = 'l', long, value_name = "SELECTOR", conflicts_with = "nodes")]
    selector: Option<LabelQuery>,
}

impl Selection {
    pub(crate) fn is_empty(&self) -> bool {
        self.nodes.is_empty() && self.selector.is_none()
    }

    pub(crate) fn names_nodes(&self) -> bool {
        !self.nodes.is_empty()
    }

    /// The selector, which is empty for every node. Named nodes have none.
    pub(crate) fn selector(&self) -> Option<String> {
        let text = self.selector.as_ref().map(|query| query.text.clone());
        (!self.names_nodes()).then(|| text.unwrap_or_default())
    }

    /// As `resolve`, but named nodes keep the order in which they were first given.
    pub(crate) fn resolve_in_order<'a>(&self, input: &'a LoadedInput) -> Result<Vec<&'a str>> {
        let mut names = self.resolve(input)?;
        names.sort_by_cached_key(|name| self.nodes.iter().position(|given| given == name));
        Ok(names)
    }

    /// The nodes chosen, or all of them, in name order. Choosing none is an error, so that a
    /// mistake never passes `--fail-on`.
    pub(crate) fn resolve<'a>(&self, input: &'a LoadedInput) -> Result<Vec<&'a str>> {
        if !self.nodes.is_empty() {
            return named(&self.nodes, input);
        }
        let nodes = input.snapshot.nodes().iter().map(|node| &node.meta);
        let chosen = nodes.filter(|node| {
            self.selector
                .as_ref()
                .is_none_or(|query| query.matches(&node.labels))
        });
        let names: Vec<&str> = chosen.map(|node| node.name.as_str()).collect();
        match &self.selector {
            _ if !names.is_empty() => Ok(names),
            Some(query) => bail!("no node in {} matches {}", input.origin, query.text),
            None => bail!("there are no nodes in {}", input.origin),
        }
    }
}

/// Each of the nodes once, in name order.
pub(crate) fn named<'a>(names: &[String], input: &'a LoadedInput) -> Result<Vec<&'a str>> {
    let nodes = input.snapshot.nodes();
    let mut found = Vec::new();
    for name in names {
        let Some(id) = input.snapshot.node_id(name) else {
            let known = nodes.iter().map(|node| node.meta.name.as_str());
            bail!(
                "there is no node {name} in {}{}",
                input.origin,
                nearest(name, known)
            );
        };
        found.push(nodes[id].meta.name.as_str());
    }
    found.sort_unstable();
    found.dedup();
    Ok(found)
}

pub(crate) fn node_name(text: &str) -> Result<String, &'static str> {
    match text.split_once('/').unwrap_or(("node", text)) {
        (kind, name)
            if !name.is_empty()
                && crate::source::kind_called(kind) == Some(crate::cluster::Kind::Node) =>
        {
            Ok(name.to_owned())
        }
        _ => Err("expected NAME or node/NAME"),
    }
}

/// The default matches every node.
#[derive(Clone, Debug, Default)]
pub(crate) struct LabelQuery {
    text: String,
    requirements: Vec<Requirement>,
}

impl LabelQuery {
    pub(crate) fn matches(&self, labels: &Labels) -> bool {
        self.requirements
            .iter()
            .all(|requirement| requirement.accepts(labels.get(&requirement.key).map(Text::as_str)))
    }
}

impl std::fmt::Display for LabelQuery {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.text)
    }
}

impl FromStr for LabelQuery {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut in_set = false;
        let terms = text.split(|c| {
            in_set = (in_set || c == '(') && c != ')';
            c == ',' && !in_set
        });
        let parse = |term: &str| {
            requirement(term.trim()).ok_or_else(|| {
                format!(
                    "expected KEY, !KEY, KEY=VALUE, KEY!=VALUE, KEY in (A,B) or KEY notin (A,B), \
                     not {term:?}"
                )
            })
        };
        Ok(Self {
            text: text.to_owned(),
            requirements: terms.map(parse).collect::<Result<_, _>>()?,
        })
    }
}

fn requirement(term: &str) -> Option<Requirement> {
    let in_value = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
    let (negated, term) = term
        .strip_prefix('!')
        .map_or((false, term), |rest| (true, rest.trim_start()));
    let (key, rest) = term.split_at(
        term.find(|c| !in_value(c) && c != '/')
            .unwrap_or(term.len()),
    );
    let rest = rest.trim_start();

    let single = |sign, operator| Some((operator, vec![rest.strip_prefix(sign)?.trim()]));
    let set = |word, operator| {
        let values = rest
            .strip_prefix(word)?
            .trim_start()
            .strip_prefix('(')?
            .strip_suffix(')')?;
        Some((operator, values.split(',').map(str::trim).collect()))
    };
    let (operator, values): (&str, Vec<&str>) = match (negated, rest) {
        (true, "") => ("DoesNotExist", Vec::new()),
        (true, _) => return None,
        (false, "") => ("Exists", Vec::new()),
        (false, _) => [
            ("==", "In"),
            ("=", "In"),
            ("!=", "NotIn"),
            (">", "Gt"),
            ("<", "Lt"),
        ]
        .into_iter()
        .find_map(|(sign, operator)| single(sign, operator))
        .or_else(|| set("in", "In"))
        .or_else(|| set("notin", "NotIn"))?,
    };
    let is_valid = |value: &&str| match operator {
        "Gt" | "Lt" => value.parse::<i64>().is_ok(),
        _ => value.chars().all(in_value),
    };
    (!key.is_empty() && values.iter().all(is_valid)).then(|| Requirement {
        key: key.into(),
        operator: operator.into(),
        values: values.into_iter().map(Text::from).collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::{LabelQuery, Labels};

    #[test]
    fn selectors_read_as_in_kubectl() {
        let pairs = [("a.io/pool", "blue"), ("cores", "8"), ("role", "")];
        let labels: Labels = pairs
            .into_iter()
            .map(|(key, value)| (key.into(), value.into()))
            .collect();
        let matches = |text: &str| {
            text.parse::<LabelQuery>()
                .map(|query| query.matches(&labels))
                .ok()
        };
        for text in [
            "a.io/pool=blue",
            "a.io/pool == blue",
            "role=",
            "role,!spot",
            "spot!=a",
            "cores>7,cores<9",
            "cores in (4, 8),spot notin(a,b)",
        ] {
            assert_eq!(matches(text), Some(true), "{text}");
        }
        for text in [
            "a.io/pool=red",
            "spot",
            "!role",
            "role,cores notin (8)",
            "spot=",
        ] {
            assert_eq!(matches(text), Some(false), "{text}");
        }
        for text in [
            "", "=a", "a=b=c", "a,", "!a=b", "a in b", "a in (b", "a>b", "a b",
        ] {
            assert_eq!(matches(text), None, "{text}");
        }
    }
}
