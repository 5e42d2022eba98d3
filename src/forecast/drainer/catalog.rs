//! The built-in drainers with a user's laid over them, and which of them takes a node.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::policy::{
    AtClosedBudget, Drainer, KUBECTL, MarkEffect, Marked, OldNode, Settings, Skip,
};
use crate::cluster::{Node, without_fraction};

const AUTO: &str = "auto";

/// An entry under `drainers` in a rules file: the fields in which it differs from another.
#[derive(Deserialize)]
pub(in crate::forecast) struct Entry {
    name: String,
    /// The drainer that a new one starts from.
    like: Option<String>,
    #[serde(flatten)]
    fields: Map<String, Value>,
}

#[derive(Clone, Debug)]
pub(crate) struct Drainers {
    all: Vec<Drainer>,
    /// kubectl, as `auto` takes it where it recognises nothing.
    fallback: Option<Drainer>,
}

/// How the drainer of each node is chosen.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum DrainerChoice<'a> {
    /// kubectl, unless the node bears the taint of another drainer.
    #[default]
    AtWork,
    /// The one at work on the node, or else the one that its labels and annotations show.
    Auto,
    Named(&'a Drainer),
}

#[derive(Debug, thiserror::Error)]
#[error("there is no drainer {name:?}. {hint}Choose from {known}, or add it in a rules file")]
pub(crate) struct UnknownDrainer {
    name: String,
    hint: String,
    known: String,
}

impl Drainers {
    /// A name, or `auto`.
    pub(crate) fn choose(&self, name: &str) -> Result<DrainerChoice<'_>, UnknownDrainer> {
        match self.named(name) {
            Some(drainer) => Ok(DrainerChoice::Named(drainer)),
            None if name == AUTO => Ok(DrainerChoice::Auto),
            None => Err(self.unknown(name)),
        }
    }

    /// Every key that a drainer looks for, since any of them may be an annotation.
    pub(crate) fn annotation_keys(&self) -> impl Iterator<Item = &str> {
        self.iter().flat_map(|drainer| {
            let marks = drainer.marks.iter().map(|mark| &mark.key);
            let signs = (drainer.recognised_by.iter()).filter_map(|sign| sign.split('=').next());
            (marks.chain(&drainer.pool_keys).map(String::as_str)).chain(signs)
        })
    }

    pub(crate) fn for_node<'a>(&'a self, choice: DrainerChoice<'a>, node: &Node) -> &'a Drainer {
        let at_work = || self.all.iter().find(|drainer| drainer.is_at_work_on(node));
        let found = match choice {
            DrainerChoice::Named(drainer) => Some(drainer),
            DrainerChoice::AtWork => at_work(),
            DrainerChoice::Auto => at_work()
                .or_else(|| self.managing(node))
                .or(self.fallback.as_ref()),
        };
        found.unwrap_or_else(|| self.kubectl())
    }

    /// The drainer that the node's labels and annotations show.
    pub(crate) fn managing(&self, node: &Node) -> Option<&Drainer> {
        self.all.iter().find(|drainer| drainer.manages(node))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Drainer> {
        self.all.iter()
    }

    pub(crate) fn named(&self, name: &str) -> Option<&Drainer> {
        self.all.iter().find(|drainer| drainer.name == name)
    }

    pub(crate) fn kubectl(&self) -> &Drainer {
        self.named(KUBECTL).expect("kubectl is built in")
    }

    fn unknown(&self, name: &str) -> UnknownDrainer {
        let mut known = Vec::from_iter(self.all.iter().map(|drainer| drainer.name.as_str()));
        known.sort_unstable();
        known.push(AUTO);
        let distance = |known: &&&str| strsim::damerau_levenshtein(&name.to_lowercase(), known);
        let nearest = known.iter().min_by_key(distance);
        let nearest = nearest.filter(|known| distance(known) <= known.len() / 3);
        UnknownDrainer {
            name: name.to_owned(),
            hint: nearest.map_or_else(String::new, |known| format!("Did you mean {known}? ")),
            known: known.join(", "),
        }
    }

    /// A user's new drainers go first, so that `auto` prefers them. Fails with the entry's name
    /// and what is wrong with it.
    pub(in crate::forecast) fn with(mut self, own: Vec<Entry>) -> Result<Self, (String, String)> {
        let (mut seen, mut added) = (Vec::new(), 0);
        for entry in own {
            let name = entry.name.clone();
            if seen.contains(&name) {
                return Err((name, "an earlier entry has the same name".to_owned()));
            }
            let drainer = self.build(entry).map_err(|why| (name.clone(), why))?;
            match self.all.iter_mut().find(|known| known.name == name) {
                Some(known) => *known = drainer,
                None => {
                    self.all.insert(added, drainer);
                    added += 1;
                }
            }
            seen.push(name);
        }
        self.fallback = Some(Drainer {
            is_fallback: true,
            ..self.kubectl().clone()
        });
        Ok(self)
    }

    /// Has every drainer do that with the node. One that keeps the node has no surge.
    pub(in crate::forecast) fn set_old_node(&mut self, old_node: OldNode) {
        self.fallback = None;
        for drainer in &mut self.all {
            drainer.old_node = old_node;
            if old_node == OldNode::Returns && drainer.max_unavailable.is_zero() {
                std::mem::swap(&mut drainer.max_surge, &mut drainer.max_unavailable);
            }
        }
    }

    /// The first that goes by those settings.
    pub(in crate::forecast) fn reading(&self, settings: Settings) -> Option<&Drainer> {
        self.all
            .iter()
            .find(|drainer| drainer.reads == Some(settings))
    }

    fn build(&self, entry: Entry) -> Result<Drainer, String> {
        let base = match (&entry.like, self.named(&entry.name)) {
            (Some(_), Some(_)) => return Err("it is built in, so it takes no like".to_owned()),
            (Some(like), None) => {
                let base = self.named(like);
                Some(base.ok_or_else(|| format!("like names no drainer: {like:?}"))?)
            }
            (None, known) => known.or_else(|| self.named(KUBECTL)),
        };
        let mut fields = match base.map(serde_json::to_value) {
            Some(Ok(Value::Object(fields))) => fields,
            _ => Map::new(),
        };
        if base.is_some_and(|base| base.name != entry.name) {
            // It behaves like the other one, but is not that one.
            for key in [
                "source",
                "wasRun",
                "recognisedBy",
                "recognisedByOs",
                "taints",
            ] {
                fields.remove(key);
            }
            fields.insert("title".to_owned(), entry.name.clone().into());
        }
        fields.insert("name".to_owned(), entry.name.into());
        // One at a time, so that an error can name its field.
        for (key, value) in entry.fields {
            let whole = value.as_f64().and_then(without_fraction);
            fields.insert(key.clone(), whole.map_or(value, Value::from));
            if let (Some(_), Err(error)) = (base, Drainer::deserialize(&fields)) {
                let problem = format!("{key}: {error}");
                return Err(problem.replace("expected u32", "expected a whole number"));
            }
        }
        let drainer = Drainer::deserialize(&fields).map_err(|error| error.to_string())?;
        problem(&drainer).map_or(Ok(drainer), |problem| Err(problem.to_owned()))
    }
}

fn problem(drainer: &Drainer) -> Option<&'static str> {
    let is_word = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    let name = drainer.name.as_str();
    let waits = drainer.at_closed_budget == AtClosedBudget::Waits;
    let mut of_nodes = drainer.marks.iter().filter(|mark| mark.of == Marked::Node);
    if !(1..=63).contains(&name.len()) || !name.bytes().all(is_word) || name == AUTO {
        Some("a name is up to 63 lower-case letters, digits and dashes, and is not auto")
    } else if waits && drainer.timeout_seconds.is_some() {
        Some("one that Waits has no timeout: set atClosedBudget to GivesUp or Forces")
    } else if !waits && drainer.timeout_seconds.is_none() {
        Some("one that GivesUp or Forces needs timeoutSeconds")
    } else if drainer.max_surge.is_zero() && drainer.max_unavailable.is_zero() {
        Some("maxSurge and maxUnavailable are both 0, so it could never take a node")
    } else if of_nodes.any(|mark| mark.effect != MarkEffect::Refuses) {
        Some("the effect of a Node's mark can only be Refuses")
    } else if drainer.skips.contains(&Skip::Tolerant) && drainer.taints.is_empty() {
        Some("one that skips TolerantPods needs taints")
    } else {
        None
    }
}

impl Default for Drainers {
    fn default() -> Self {
        #[derive(Deserialize)]
        struct File {
            drainers: Vec<Entry>,
        }
        const VALID: &str = "the built-in drainers are valid";
        let file: File = serde_saphyr::from_str(include_str!("../drainers.yaml")).expect(VALID);
        let empty = Self {
            all: Vec::new(),
            fallback: None,
        };
        empty.with(file.drainers).expect(VALID)
    }
}
