//! What a command reads: the live cluster or saved objects, and the user's rules.

use std::collections::BTreeSet;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::ValueHint;
use jiff::Timestamp;

use super::copies::Copies;
use super::flags::accept::AcceptFlag;
use super::flags::connection::Connection;
use super::flags::with::WithFlag;
use super::{output, progress};
use crate::assess::{Accepted, Assessment, Policy, Remedies};
use crate::cluster::{Budget, Coverage, CustomKind, Kind, Object, Pod, Snapshot, Text};
use crate::forecast::{Disruption, Drainers, Forecaster, Occasion, Rules, ServerAnswers};
use crate::source::live::Live;
use crate::source::{Loaded, Manifests, Request, Retain, files};
use crate::wording::{at_most, some_of};

const MAX_FILE_WARNINGS: usize = 20;

#[derive(clap::Args, Clone)]
pub(crate) struct Input {
    /// Read saved objects, not the cluster: a JSON or YAML file, a folder, or - for standard
    /// input; may be repeated
    #[arg(short = 'f', long = "filename", value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pub(crate) paths: Vec<PathBuf>,

    /// The objects that `--with` will add.
    #[arg(skip)]
    planned: Vec<Object>,
}

/// For the commands whose answer depends on what a dump leaves out.
#[derive(clap::Args, Clone)]
pub(crate) struct CompleteFlag {
    /// Take the built-in kinds that the input of -f does not show to be empty. A plain dump cannot
    /// show that by itself
    #[arg(long, requires = "paths")]
    complete: bool,
}

impl CompleteFlag {
    pub(crate) fn apply(&self, loaded: &mut Loaded) {
        loaded.cluster.unseen_kinds_are_empty |= self.complete;
    }
}

pub(crate) const RETAIN_NOTHING: Retain<'static> = &|_, _| Ok(None);

impl Input {
    /// Every kind and the `custom` ones, in every namespace.
    pub(crate) fn load(
        &self,
        connection: &Connection,
        custom: &[CustomKind],
        retain: Retain<'_>,
    ) -> Result<Loaded> {
        Ok(self.load_and_stay(connection, custom, retain)?.0)
    }

    /// The same, with the connection if one was made.
    fn load_and_stay(
        &self,
        connection: &Connection,
        custom: &[CustomKind],
        retain: Retain<'_>,
    ) -> Result<(Loaded, Option<Live>)> {
        if !self.paths.is_empty() {
            let loaded = self.read(retain, |request| files::load(&self.paths, custom, request))?;
            if loaded.cluster.count(Kind::Node) == 0 && loaded.taken_at.is_none() {
                bail!(
                    "there are no nodes in {}, and a forecast needs them. Make a dump with\n  {}",
                    self.name(),
                    files::dump_command()
                );
            }
            return Ok((loaded, None));
        }
        let live = connection.connect()?;
        let loaded = self.read(retain, |request| {
            let mut loaded = live.load(Kind::ALL, None, request)?;
            live.load_custom(custom, None, &mut loaded);
            Ok(loaded)
        })?;
        Ok((loaded, Some(live)))
    }

    pub(crate) fn load_files(&self, retain: Retain<'_>) -> Result<Loaded> {
        self.read(retain, |request| files::load(&self.paths, &[], request))
    }

    /// Whether this file is one of those named.
    pub(crate) fn names(&self, file: &Path) -> bool {
        let mut named = self
            .paths
            .iter()
            .filter_map(|path| path.canonicalize().ok());
        file.canonicalize()
            .is_ok_and(|file| named.any(|path| path == file))
    }

    fn name(&self) -> String {
        at_most(2, self.paths.iter().map(|path| files::name_of(path)))
    }

    /// Where an answer comes from, to follow "in".
    pub(crate) fn origin(&self, loaded: &Loaded) -> String {
        let taken = loaded
            .taken_at
            .map(|time| time.strftime(" as of %F %R UTC").to_string());
        let place = loaded
            .context
            .as_ref()
            .map_or_else(|| self.name(), |context| format!("cluster {context}"));
        place + &taken.unwrap_or_default()
    }

    /// As [`read`], with the objects that `--with` will add in mind.
    pub(crate) fn read(
        &self,
        retain: Retain<'_>,
        load: impl FnOnce(&Request<'_>) -> Result<Loaded>,
    ) -> Result<Loaded> {
        let planned = &self.planned;
        read(retain, |request| {
            load(&Request {
                planned,
                ..*request
            })
        })
    }
}

/// Reads with a progress line, and then gives the warnings.
pub(crate) fn read(
    retain: Retain<'_>,
    load: impl FnOnce(&Request<'_>) -> Result<Loaded>,
) -> Result<Loaded> {
    let loaded = progress::while_reading(|objects_read| {
        load(&Request {
            retain,
            planned: &[],
            objects_read,
        })
    })?;
    for warning in loaded.warnings.iter().take(MAX_FILE_WARNINGS) {
        output::warning(warning);
    }
    if let Some(more @ 1..) = loaded.warnings.len().checked_sub(MAX_FILE_WARNINGS) {
        output::warning(&format!("and {more} more"));
    }
    Ok(loaded)
}

/// The flags of every command that forecasts.
#[derive(clap::Args)]
pub(crate) struct ForecastInput {
    #[command(flatten)]
    plain: PlainInput,

    #[command(flatten)]
    with: WithFlag,

    #[command(flatten)]
    accept: AcceptFlag,
}

/// Those of them that `backup` takes: it saves real pods, whatever is accepted.
#[derive(clap::Args, Clone)]
pub(crate) struct PlainInput {
    #[command(flatten)]
    input: Input,

    #[command(flatten)]
    complete: CompleteFlag,

    /// Rules for third-party controllers and drainers, which add to and override the built-in ones
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
}

/// All that a forecast is made from.
pub(crate) struct LoadedInput {
    /// Freeing a large cluster piece by piece takes far longer than exiting does.
    pub(crate) snapshot: ManuallyDrop<Snapshot>,
    /// With its facts moved to `snapshot`.
    pub(crate) loaded: Loaded,
    pub(crate) origin: String,
    /// Those of `--with`.
    pub(crate) manifests: Manifests,
    /// The connection that it was read through, so that nobody has to sign in again.
    pub(crate) live: Option<Live>,
    rules: Rules,
    accepted: Accepted,
    drifted_nodes: Vec<Text>,
}

impl PlainInput {
    pub(crate) fn load(&self, connection: &Connection, retain: Retain<'_>) -> Result<LoadedInput> {
        let whole = ForecastInput {
            plain: self.clone(),
            with: WithFlag::default(),
            accept: AcceptFlag::default(),
        };
        whole.load(connection, retain)
    }
}

impl ForecastInput {
    pub(crate) fn is_saved(&self) -> bool {
        !self.plain.input.paths.is_empty()
    }

    pub(crate) fn load(&self, connection: &Connection, retain: Retain<'_>) -> Result<LoadedInput> {
        let mut live = None;
        let mut input = self.load_by(connection, retain, |input, custom, retain| {
            let loaded;
            (loaded, live) = input.load_and_stay(connection, custom, retain)?;
            Ok(loaded)
        })?;
        input.live = live;
        let LoadedInput {
            snapshot, origin, ..
        } = &input;
        if snapshot.nodes().is_empty()
            && let Coverage::Incomplete(why) = snapshot.coverage(Kind::Node)
        {
            bail!("no node of {origin} could be read, and a forecast needs them. {why}");
        }
        Ok(input)
    }

    /// For a command that reads in its own way, and needs no nodes.
    pub(crate) fn load_by(
        &self,
        connection: &Connection,
        retain: Retain<'_>,
        read: impl FnOnce(&Input, &[CustomKind], Retain<'_>) -> Result<Loaded>,
    ) -> Result<LoadedInput> {
        let PlainInput {
            input,
            complete,
            rules: file,
        } = &self.plain;
        let all = input.paths.iter().chain(&self.with.paths);
        if !self.with.paths.is_empty() && all.filter(|path| *path == Path::new("-")).count() > 1 {
            bail!("standard input can be read only once; give -f or --with a file");
        }
        let rules = Rules::load(file.as_deref())?;
        let accepted = self.accept.load()?;
        let (overlay, manifests) = self.with.read(connection.namespace.as_deref())?;
        let copies = (input.paths.len() > 1).then(Copies::default);
        let planned = manifests
            .written()
            .iter()
            .filter_map(|it| it.object.clone());
        let input = &Input {
            planned: planned.collect(),
            ..input.clone()
        };
        let mut loaded = read(
            input,
            &rules.custom_kinds(),
            &|object: &Object, json: &[u8]| {
                overlay.notice(object, json);
                copies.iter().for_each(|copies| copies.notice(object, json));
                retain(object, json)
            },
        )?;
        complete.apply(&mut loaded);
        // No built-in rule is misspelt, and looking costs a pass over every pod.
        if file.is_some() {
            for warning in rules.misspellings(&loaded.cluster) {
                output::warning(&warning);
            }
        }
        if let Some(warning) = copies.and_then(Copies::warning) {
            output::warning(&warning);
        }
        warn_of_edited_budgets(&loaded);
        doubt_unread_annotations(&mut loaded, &rules);
        let drifted_nodes = match self.with.paths.is_empty() {
            true => Vec::new(),
            false => super::flags::with::apply(overlay, &mut loaded, &rules, retain)?,
        };
        let snapshot = ManuallyDrop::new(std::mem::take(&mut loaded.cluster).snapshot());
        Ok(LoadedInput {
            snapshot,
            origin: input.origin(&loaded) + &self.with.origin(),
            loaded,
            manifests,
            live: None,
            rules,
            accepted,
            drifted_nodes,
        })
    }
}

/// An annotation that a user's rules name, and that a snapshot left out, must not pass for one that
/// is unset. The keys of the built-in rules are left alone, or each release that adds one would
/// spoil every stored snapshot, whichever drainer is asked about.
fn doubt_unread_annotations(loaded: &mut Loaded, rules: &Rules) {
    if loaded.unread_annotations.is_empty() {
        return;
    }
    let built_in = Rules::default();
    let built_in = BTreeSet::from_iter(built_in.annotation_keys());
    let unread = loaded.unread_annotations.iter().map(Text::as_str);
    let unread = BTreeSet::from_iter(unread.filter(|key| !built_in.contains(key)));
    if unread.is_empty() {
        return;
    }
    output::warning(&format!(
        "the snapshot was taken without annotations that your rules name, so they seem unset: {}. \
         Take it again with the same --rules",
        some_of(&unread)
    ));
    let marks = rules.drainers.iter().flat_map(|drainer| &drainer.marks);
    let marks = BTreeSet::from_iter(marks.map(|mark| mark.key.as_str()));
    let marks = some_of(&marks & &unread);
    if !marks.is_empty() && !matches!(loaded.cluster.coverage(Kind::Pod), Coverage::Incomplete(_)) {
        let why = format!("The snapshot does not show which pods or nodes are marked {marks}.");
        (loaded.cluster).set_coverage(Kind::Pod, Coverage::Incomplete(why));
    }
}

fn warn_of_edited_budgets(loaded: &Loaded) {
    let budgets = loaded.cluster.all::<Budget>();
    let edited = some_of(
        budgets
            .filter(|it| it.status_contradicts_spec())
            .map(|it| &it.meta),
    );
    if !edited.is_empty() {
        output::warning(&format!(
            "the status of PodDisruptionBudget {edited} contradicts its spec, so its pods are \
             counted afresh; to try a change, give it to --with"
        ));
    }
}

impl LoadedInput {
    pub(crate) fn forecaster(&self) -> ManuallyDrop<Forecaster<'_>> {
        let (snapshot, rules, now) = self.facts();
        ManuallyDrop::new(Forecaster::new(snapshot, rules, now))
    }

    /// A risk is accepted as of today, even for a saved cluster.
    pub(crate) fn policy(&self) -> Policy<'_> {
        self.accepted.in_cluster(&self.snapshot, Timestamp::now())
    }

    /// Gives the problems their remedies. Each is replayed on the nodes that are drained
    /// `together`, or else on one node that has it.
    pub(crate) fn advise(
        &self,
        assessment: &mut Assessment,
        disruption: Disruption,
        together: Option<&[Text]>,
        connection: &Connection,
    ) {
        self.advise_with(None, assessment, disruption, together, connection);
    }

    /// The same, with what the API server has said of the replacements.
    pub(crate) fn advise_with(
        &self,
        server: Option<&ServerAnswers>,
        assessment: &mut Assessment,
        disruption: Disruption,
        together: Option<&[Text]>,
        connection: &Connection,
    ) {
        let flags = connection.kubectl_flags();
        let remedies = Remedies::new(self.facts(), disruption, Some(&flags)).consulting(server);
        ManuallyDrop::new(remedies).advise(assessment, together);
    }

    pub(crate) fn set_occasion(&mut self, occasion: Occasion) {
        self.rules.set_occasion(occasion);
    }

    pub(crate) fn facts(&self) -> (&Snapshot, &Rules, Timestamp) {
        let now = self.loaded.taken_at.unwrap_or_else(Timestamp::now);
        (&self.snapshot, &self.rules, now)
    }

    /// Warns of accepted risks that no longer exist. Call it once these nodes have been judged.
    pub(crate) fn warn_of_unused_acceptances(&self, nodes: &[&str]) {
        let nodes = BTreeSet::from_iter(nodes.iter().copied());
        let was_judged = |pod: &Pod| pod.node.is_empty() || nodes.contains(&*pod.node);
        for warning in self.policy().unused(&self.snapshot, was_judged) {
            output::warning(&warning);
        }
    }

    /// The kubeconfig context that was read. A plain dump does not say.
    pub(crate) fn context(&self) -> Option<&str> {
        self.loaded.context.as_deref()
    }

    /// The Nodes that drift because of `--with`, sorted. There are none where that is not known.
    pub(crate) fn drifted_nodes(&self) -> &[Text] {
        &self.drifted_nodes
    }

    pub(crate) fn drainers(&self) -> &Drainers {
        &self.rules.drainers
    }
}
