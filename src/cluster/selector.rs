//! Label selectors and node selectors.

use std::fmt;

use super::{Labels, Text};

fields! {
    /// A label selector. An empty one matches everything; an absent one is the caller's to handle.
    struct Selector {
        match_labels: Labels,
        match_expressions: Vec<Requirement>,
    }

    struct Requirement {
        key: Text,
        operator: Text,
        values: Vec<Text>,
    }

    struct NodeSelector {
        node_selector_terms: Vec<NodeSelectorTerm>,
    }

    struct NodeSelectorTerm {
        match_expressions: Vec<Requirement>,
        match_fields: Vec<Requirement>,
    }
}

impl Selector {
    /// Selects whatever has all these labels.
    pub(crate) fn of(match_labels: Labels) -> Self {
        Self {
            match_labels,
            match_expressions: Vec::new(),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    /// An invalid selector matches nothing. `Gt` and `Lt` are for node selectors alone.
    pub(crate) fn matches(&self, labels: &Labels) -> bool {
        labels.includes(&self.match_labels)
            && self.match_expressions.iter().all(|requirement| {
                !matches!(requirement.operator.as_str(), "Gt" | "Lt") && requirement.met_by(labels)
            })
    }

    /// Each label that must have one of some values, by which an index can find the candidates.
    pub(crate) fn anchors(&self) -> impl Iterator<Item = (&Text, &[Text])> {
        self.match_labels
            .anchors()
            .chain(value_sets(&self.match_expressions))
    }
}

impl Requirement {
    fn met_by(&self, labels: &Labels) -> bool {
        self.accepts(labels.get(&self.key).map(Text::as_str))
    }

    pub(crate) fn accepts(&self, value: Option<&str>) -> bool {
        let listed = || value.is_some_and(|value| self.values.iter().any(|v| v == value));
        let integer = |text: &str| text.parse::<i64>().ok();
        let compared = |bound: &Text| value.and_then(integer).zip(integer(bound));
        match (self.operator.as_str(), &self.values[..]) {
            ("In", [_, ..]) => listed(),
            ("NotIn", [_, ..]) => !listed(),
            ("Exists", []) => value.is_some(),
            ("DoesNotExist", []) => value.is_none(),
            ("Gt", [bound]) => compared(bound).is_some_and(|(value, bound)| value > bound),
            ("Lt", [bound]) => compared(bound).is_some_and(|(value, bound)| value < bound),
            _ => false,
        }
    }
}

impl NodeSelector {
    /// Terms are ORed, and an empty term matches nothing. Without a `name`, as when a volume's
    /// affinity is checked, `matchFields` passes.
    pub(crate) fn matches(&self, labels: &Labels, name: Option<&str>) -> bool {
        self.node_selector_terms
            .iter()
            .any(|term| term.matches(labels, name))
    }

    /// As [`Selector::anchors`]. With several terms no one label is required.
    pub(crate) fn anchors(&self) -> impl Iterator<Item = (&Text, &[Text])> {
        match &self.node_selector_terms[..] {
            [only] => value_sets(&only.match_expressions),
            _ => value_sets(&[]),
        }
    }
}

fn value_sets(requirements: &[Requirement]) -> impl Iterator<Item = (&Text, &[Text])> {
    let sets = requirements
        .iter()
        .filter(|requirement| requirement.operator == "In");
    sets.map(|requirement| (&requirement.key, &requirement.values[..]))
}

impl NodeSelectorTerm {
    pub(crate) fn matches(&self, labels: &Labels, name: Option<&str>) -> bool {
        let names = |field: &Requirement| {
            field.key == "metadata.name" && field.values.len() == 1 && field.accepts(name)
        };
        let expressions = &self.match_expressions;
        !(expressions.is_empty() && self.match_fields.is_empty())
            && expressions.iter().all(|each| each.met_by(labels))
            && (name.is_none() || self.match_fields.iter().all(names))
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (key, values) = (&self.key, self.values.join(","));
        match (self.operator.as_str(), self.values.len()) {
            ("In", 1) => write!(f, "{key}={values}"),
            ("NotIn", 1) => write!(f, "{key}!={values}"),
            ("Exists", _) => write!(f, "{key}"),
            ("DoesNotExist", _) => write!(f, "!{key}"),
            ("Gt", _) => write!(f, "{key}>{values}"),
            ("Lt", _) => write!(f, "{key}<{values}"),
            (operator, _) => write!(f, "{key} {} ({values})", operator.to_lowercase()),
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("any labels");
        }
        let exact = (!self.match_labels.is_empty()).then(|| self.match_labels.to_string());
        let others = self.match_expressions.iter().map(Requirement::to_string);
        f.write_str(&Vec::from_iter(exact.into_iter().chain(others)).join(","))
    }
}

impl fmt::Display for NodeSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let term = |term: &NodeSelectorTerm| {
            let requirements = term.match_expressions.iter().chain(&term.match_fields);
            match Vec::from_iter(requirements.map(Requirement::to_string)).join(",") {
                text if text.is_empty() => "an empty term".to_owned(),
                text => text,
            }
        };
        f.write_str(&Vec::from_iter(self.node_selector_terms.iter().map(term)).join(" or "))
    }
}
