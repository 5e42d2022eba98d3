//! The file of `rehearse --plan`: what `plan -o json` wrote, or somebody has edited since.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;
use serde_json::{Value, json};

use super::flags::occasion;
use super::flags::selection::{LabelQuery, node_name};
use super::input::LoadedInput;
use super::json::plan::Terms;
use super::output;
use crate::cluster::Node;
use crate::forecast::DrainerChoice;
use crate::source::{document, files};
use crate::wording::some_of;

const HOW_TO_MAKE: &str = "Make one with\n  kubectl drainsight plan -o json > plan.json";

pub(super) struct PlanFile {
    /// How messages name it.
    pub(super) name: String,
    pub(super) terms: Terms,
    cluster: Option<String>,
    batches: Vec<Vec<String>>,
    left_out: Vec<String>,
    /// The nodes that it was made for, unless they were named or it does not say.
    selector: Option<LabelQuery>,
}

/// A plan's nodes in today's cluster.
pub(super) struct PlannedNodes<'a> {
    pub(super) batches: Vec<Vec<&'a str>>,
    /// Those in batches and those left out, in name order.
    pub(super) all: Vec<&'a str>,
    /// Those that its selector matches, and that it does not mention.
    pub(super) unplanned: Vec<&'a str>,
}

impl PlanFile {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let name = files::name_of(path);
        let read = || Self::parse(name.clone(), &document::read(path)?);
        read().with_context(|| format!("cannot use the plan in {name}"))
    }

    fn parse(name: String, plan: &Value) -> Result<Self> {
        let Some(batches) = plan.get("batches") else {
            bail!("{}. {HOW_TO_MAKE}", what_it_is(plan));
        };
        let left_out = plan["needsAction"].as_array().into_iter().flatten();
        let left_out = left_out.map(|node| node["name"].as_str().map(str::to_owned));
        let left_out =
            Option::<Vec<_>>::from_iter(left_out).context("an entry of needsAction has no name")?;
        let batches = read_batches(batches)?;
        match &left_out[..] {
            _ if !batches.is_empty() => {}
            [] => bail!("it has no batches"),
            nodes => bail!(
                "it has no batches, and leaves out {}. Clear what holds them back, and plan again",
                some_of(nodes)
            ),
        }
        let terms = read_terms(plan)?;
        let selector = terms.selector.as_deref().map(|text| match text {
            "" => Ok(LabelQuery::default()),
            text => text.parse().map_err(|why| anyhow!("selector: {why}")),
        });
        Ok(Self {
            name,
            cluster: plan["cluster"].as_str().map(str::to_owned),
            selector: selector.transpose()?,
            terms,
            batches,
            left_out,
        })
    }

    /// Fails unless each batch can still be played.
    pub(super) fn nodes_in<'a>(
        &self,
        input: &'a LoadedInput,
        drainer: DrainerChoice<'a>,
    ) -> Result<PlannedNodes<'a>> {
        let (name, origin) = (&self.name, &input.origin);
        if let Some((planned, read)) = self.cluster.as_deref().zip(input.context())
            && planned != read
        {
            output::warning(&format!(
                "the plan in {name} was made for cluster {planned}, and this is cluster {read}"
            ));
        }
        let node = |name: &String| input.snapshot.get::<Node>("", name);
        let gone = some_of(
            self.batches
                .iter()
                .flatten()
                .filter(|it| node(it).is_none()),
        );
        if !gone.is_empty() {
            bail!(
                "the plan in {name} drains {gone}, and there is no such node in {origin}; make the plan again"
            );
        }
        let gone = some_of(self.left_out.iter().filter(|it| node(it).is_none()));
        if !gone.is_empty() {
            output::warning(&format!(
                "the plan in {name} leaves out {gone}, and there is no such node in {origin}"
            ));
        }

        let mut batches = Vec::new();
        for (batch, number) in self.batches.iter().zip(1..) {
            let nodes = Vec::from_iter(batch.iter().filter_map(node));
            let drainers = nodes
                .iter()
                .map(|it| input.drainers().for_node(drainer, it));
            let drainers = BTreeSet::from_iter(drainers.map(|it| &it.name));
            if drainers.len() > 1 {
                bail!(
                    "batch {number} of the plan in {name} has nodes of {}, and a batch has one \
                     drainer; make the plan again, or name one with --drainer",
                    some_of(drainers)
                );
            }
            batches.push(Vec::from_iter(nodes.iter().map(|it| it.meta.name.as_str())));
        }
        let left_out = self.left_out.iter().filter_map(node);
        let mut all = BTreeSet::from_iter(left_out.map(|it| it.meta.name.as_str()));
        all.extend(batches.iter().flatten());
        let selected = (input.snapshot.nodes().iter()).filter(|node| {
            (self.selector.as_ref()).is_some_and(|query| query.matches(&node.meta.labels))
        });
        let selected = selected.map(|node| node.meta.name.as_str());
        Ok(PlannedNodes {
            batches,
            unplanned: selected.filter(|name| !all.contains(name)).collect(),
            all: all.into_iter().collect(),
        })
    }
}

/// For a text that has no batches.
fn what_it_is(text: &Value) -> &'static str {
    let has = |field| text.get(field).is_some();
    if text.is_null() {
        "it is empty"
    } else if has("clusters") {
        "it is a fleet's answer, and not a plan"
    } else if has("steps") {
        "it is a rehearsal, and not a plan"
    } else if has("apiVersion") {
        "it holds Kubernetes objects, and is not a plan"
    } else {
        "it is not a plan, as it has no batches"
    }
}

fn read_batches(batches: &Value) -> Result<Vec<Vec<String>>> {
    let batches = match batches {
        Value::Array(batches) => &batches[..],
        Value::Null => &[],
        _ => bail!("batches is not a list"),
    };
    let (mut all, mut batch_of) = (Vec::new(), BTreeMap::new());
    for (batch, number) in batches.iter().zip(1..) {
        let name = |node: &Value| node_name(node.as_str()?).ok();
        let names = batch["nodes"].as_array();
        let names = names.and_then(|nodes| Option::<Vec<_>>::from_iter(nodes.iter().map(name)));
        let Some(names) = names else {
            bail!(r#"batch {number} is not like {{"nodes": ["worker-1", "worker-2"]}}"#);
        };
        if names.is_empty() {
            bail!("batch {number} has no nodes");
        }
        for name in &names {
            match batch_of.insert(name.clone(), number) {
                Some(first) if first == number => bail!("{name} is twice in batch {number}"),
                Some(first) => bail!("{name} is in it twice, in batches {first} and {number}"),
                None => {}
            }
        }
        all.push(names);
    }
    Ok(all)
}

fn read_terms(plan: &Value) -> Result<Terms> {
    // One field at a time, so that an error can name it.
    for (key, value) in plan.as_object().into_iter().flatten() {
        Terms::deserialize(json!({key: value})).with_context(|| key.clone())?;
    }
    if let Some(Err(why)) = plan["at"].as_str().map(occasion::time) {
        bail!("at: {why}");
    }
    let terms = Terms::deserialize(plan)?;
    if terms.node_seconds.is_some_and(i64::is_negative) {
        bail!("nodeSeconds: expected a number from 0");
    }
    Ok(terms)
}
