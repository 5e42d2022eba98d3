//! `owners`: objects with their whole chain of controllers.

mod row;
mod view;

use std::str::FromStr;

use anyhow::{Result, bail};
use clap::ValueEnum;
use jiff::Timestamp;
use serde::Serialize;

use crate::cli::flags::connection::Connection;
use crate::cli::flags::selection::{LabelQuery, node_name};
use crate::cli::input::{self, Input, RETAIN_NOTHING};
use crate::cli::output::{self, Syntax};
use crate::cluster::{Cluster, Coverage, Kind, Object};
use crate::source::{Loaded, kind_called};
use crate::wording::nearest;
use row::{Row, SortKey};

#[derive(clap::Args)]
#[command(after_help = "\
It lists the context's namespace; with -A, --node or -f, every namespace.

Examples:
  # Who owns each pod on a node?
  kubectl drainsight owners --node worker-1 -o tree

  # Every pod, by node and then by owner
  kubectl drainsight owners -A --sort-by node,owner

  # ReplicaSets and Jobs
  kubectl drainsight owners rs,jobs -n shop")]
pub(crate) struct Args {
    /// What to list: KIND or KIND/NAME; node/NAME means the pods on that node [default: pods]
    #[arg(value_name = "KIND", value_delimiter = ',')]
    subjects: Vec<Subject>,

    /// Only pods on this node; may be repeated
    #[arg(long, value_name = "NODE", value_parser = node_name)]
    node: Vec<String>,

    /// Only objects with these labels
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<LabelQuery>,

    /// Keys to sort by, in turn: namespace, name, kind, node, status, owner, owner-kind or age; a
    /// leading - reverses one
    #[arg(
        long,
        value_name = "KEYS",
        value_delimiter = ',',
        allow_hyphen_values = true
    )]
    sort_by: Vec<SortKey>,

    #[command(flatten)]
    input: Input,

    /// The format; wide adds the age and each owner's API group
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Table,
    Wide,
    Tree,
    Json,
    Yaml,
}

#[derive(Clone)]
struct Subject {
    kind: Kind,
    name: Option<String>,
}

impl FromStr for Subject {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kind, name) = text
            .split_once('/')
            .map_or((text, None), |(kind, name)| (kind, Some(name.to_owned())));
        let plurals = Kind::ALL.iter().map(|kind| kind.plural());
        let known = plurals.filter(|plural| kind_called(plural).is_some());
        let kind = kind_called(kind).ok_or_else(|| {
            format!(
                "expected KIND or KIND/NAME, of a kind that is read{}",
                nearest(kind, known)
            )
        })?;
        Ok(Self { kind, name })
    }
}

#[derive(Serialize)]
struct Answer<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<&'a str>,
    objects: &'a [Row<'a>],
}

/// Which objects to list.
struct Query<'a> {
    subjects: Vec<&'a Subject>,
    nodes: Vec<&'a str>,
    namespace: Option<String>,
    selector: Option<&'a LabelQuery>,
}

pub(crate) fn run(args: &Args, connection: &Connection) -> Result<()> {
    let mut query = Query::of(args, connection);
    let loaded = std::mem::ManuallyDrop::new(load(args, connection, &mut query)?);
    let origin = args.input.origin(&loaded);
    query.check(&loaded.cluster, &origin)?;

    let objects = Kind::ALL
        .iter()
        .flat_map(|&kind| loaded.cluster.objects(kind))
        .filter(|object| query.selects(object));
    let mut rows: Vec<Row<'_>> = objects
        .map(|object| Row::of(object, &loaded.cluster))
        .collect();
    rows.sort_by(|a, b| SortKey::compare(&args.sort_by, a, b));
    let scope = query
        .namespace
        .as_ref()
        .filter(|_| query.kinds().any(Kind::is_namespaced));
    let place = scope.map_or(origin.clone(), |name| {
        format!("namespace {name} of {origin}")
    });
    if rows.is_empty() {
        output::note(&format!("Nothing was found in {place}."));
    }

    let answer = Answer {
        cluster: loaded.context.as_deref(),
        objects: &rows,
    };
    let now = loaded.taken_at.unwrap_or_else(Timestamp::now);
    match args.output {
        Format::Json => output::print_as(Syntax::Json, &answer),
        Format::Yaml => output::print_as(Syntax::Yaml, &answer),
        _ if rows.is_empty() => Ok(()),
        Format::Table => output::print_screen(&view::table(&rows, &place, None)),
        Format::Wide => output::print_screen(&view::table(&rows, &place, Some(now.into()))),
        Format::Tree => output::print_screen(&view::tree(&rows, &place)),
    }
}

/// Reads no more of a live cluster than the listing needs, so that rights in one namespace do.
fn load(args: &Args, connection: &Connection, query: &mut Query<'_>) -> Result<Loaded> {
    if !args.input.paths.is_empty() {
        return args.input.load_files(RETAIN_NOTHING);
    }
    let live = connection.connect()?;
    if !connection.all_namespaces && query.nodes.is_empty() {
        query
            .namespace
            .get_or_insert_with(|| live.client.default_namespace().to_owned());
    }
    let mut kinds: Vec<Kind> = query
        .kinds()
        .chain(Kind::WORKLOADS)
        .chain([Kind::Pod, Kind::Node])
        .collect();
    kinds.sort_unstable();
    kinds.dedup();
    let mut loaded = input::read(RETAIN_NOTHING, |request| {
        live.load(&kinds, query.namespace.as_deref(), request)
    })?;
    for &kind in Kind::ALL.iter().filter(|kind| !kinds.contains(kind)) {
        loaded.cluster.set_coverage(kind, Coverage::Unseen);
    }
    Ok(loaded)
}

impl<'a> Query<'a> {
    fn of(args: &'a Args, connection: &Connection) -> Self {
        const PODS: &Subject = &Subject {
            kind: Kind::Pod,
            name: None,
        };
        let (nodes, mut subjects): (Vec<_>, Vec<_>) = args
            .subjects
            .iter()
            .partition(|subject| subject.kind == Kind::Node && subject.name.is_some());
        if subjects.is_empty() {
            subjects.push(PODS);
        }
        let nodes = nodes
            .iter()
            .filter_map(|node| node.name.as_ref())
            .chain(&args.node);
        Self {
            subjects,
            nodes: nodes.map(String::as_str).collect(),
            namespace: connection
                .namespace
                .clone()
                .filter(|_| !connection.all_namespaces),
            selector: args.selector.as_ref(),
        }
    }

    fn kinds(&self) -> impl Iterator<Item = Kind> {
        self.subjects.iter().map(|subject| subject.kind)
    }

    /// Refuses what would otherwise pass for an empty answer.
    fn check(&self, cluster: &Cluster, origin: &str) -> Result<()> {
        for kind in self.kinds() {
            match cluster.coverage(kind) {
                Coverage::Incomplete(why) if cluster.count(kind) == 0 => {
                    bail!("no {} of {origin} could be read. {why}", kind.plural())
                }
                Coverage::Incomplete(why) => {
                    output::warning(&format!("some {} may be missing. {why}", kind.plural()))
                }
                Coverage::Unseen if self.subjects.iter().any(|subject| subject.kind == kind) => {
                    output::warning(&format!(
                        "{origin} holds no {}; they may not have been saved",
                        kind.plural()
                    ))
                }
                Coverage::Complete | Coverage::Unseen => {}
            }
        }
        let nodes = self
            .nodes
            .iter()
            .filter(|_| cluster.count(Kind::Node) > 0)
            .map(|name| (Kind::Node, *name));
        let named = self
            .subjects
            .iter()
            .filter_map(|subject| Some((subject.kind, subject.name.as_deref()?)));
        for (kind, name) in nodes.chain(named) {
            let names = || {
                cluster
                    .objects(kind)
                    .filter(|object| self.is_in_scope(object))
                    .map(|object| object.meta().name.as_str())
            };
            if !names().any(|known| known == name) {
                bail!(
                    "there is no {} {name} in {origin}{}",
                    kind.name().to_lowercase(),
                    nearest(name, names())
                );
            }
        }
        Ok(())
    }

    fn is_in_scope(&self, object: &Object) -> bool {
        !object.kind().is_namespaced()
            || self
                .namespace
                .as_ref()
                .is_none_or(|name| object.meta().namespace == *name)
    }

    fn selects(&self, object: &Object) -> bool {
        let meta = object.meta();
        let is_subject = |subject: &&Subject| {
            subject.kind == object.kind()
                && subject.name.as_ref().is_none_or(|name| meta.name == *name)
        };
        self.subjects.iter().any(is_subject)
            && self.is_in_scope(object)
            && self
                .selector
                .is_none_or(|query| query.matches(&meta.labels))
            && (self.nodes.is_empty()
                || matches!(object, Object::Pod(pod) if self.nodes.contains(&pod.node.as_str())))
    }
}
