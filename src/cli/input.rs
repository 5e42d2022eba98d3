//! What a command reads: the live cluster or saved objects, and the user's rules.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Result, bail};
use clap::ValueHint;
use jiff::Timestamp;

use super::copies::Copies;
use super::flags::accept::AcceptFlag;
use super::flags::connection::Connection;
use super::flags::with::WithFlag;
use super::until_exit::UntilExit;
use super::{output, progress};
use crate::assess::{Accepted, Assessment, Policy, Remedies};
use crate::cluster::{Budget, Coverage, CustomKind, Kind, Object, Pod, Snapshot, Text};
use crate::forecast::{Disruption, Drainers, Forecaster, Occasion, Rules, ServerAnswers};
use crate::overlay::Overlay;
use crate::source::live::Live;
use crate::source::{Loaded, Manifests, PastDrains, Request, Retain, files, is_stdin};
use crate::wording::{at_most, some_of};

const MAX_FILE_WARNINGS: usize = 20;

#[derive(clap::Args, Clone)]
pub(crate) struct Input {
    /// Read saved objects in place of the cluster: a file, a folder, an archive, or - for standard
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
    /// The cluster has no objects of the built-in kinds that are missing from the input of -f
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
    /// Every kind and the `custom` ones, in every namespace, and the past drains.
    pub(crate) fn load(
        &self,
        connection: &Connection,
        custom: &[CustomKind],
        retain: Retain<'_>,
    ) -> Result<Loaded> {
        let (mut loaded, live) = self.load_and_stay(connection, custom, retain)?;
        if let Some(live) = live {
            loaded.past_drains = live.past_drains();
        }
        Ok(loaded)
    }

    /// The same without a live cluster's past drains, and with the connection if one was made.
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

    #[arg(skip)]
    given: OnceLock<Given>,
}

/// What `--rules`, `--accept` and `--with` name. A fleet reads them once, since each may be a pipe.
struct Given {
    rules: Rules,
    accepted: Arc<Accepted>,
    manifests: Manifests,
}

/// Those of them that `backup` takes: it saves real pods, whatever is accepted.
#[derive(clap::Args, Clone)]
pub(crate) struct PlainInput {
    #[command(flatten)]
    input: Input,

    #[command(flatten)]
    complete: CompleteFlag,

    /// A file of your own rules for third-party controllers and drainers
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
}

/// All that a forecast is made from.
pub(crate) struct LoadedInput {
    pub(crate) snapshot: UntilExit<Snapshot>,
    /// With its facts moved to `snapshot`.
    pub(crate) loaded: Loaded,
    pub(crate) origin: String,
    /// Those of `--with`.
    pub(crate) manifests: Manifests,
    /// The connection that it was read through, so that nobody has to sign in again.
    pub(crate) live: Option<Live>,
    rules: Rules,
    accepted: Arc<Accepted>,
    /// Its name in a fleet of saved clusters.
    name_in_fleet: Option<String>,
    drifted_nodes: Vec<Text>,
}

impl PlainInput {
    pub(crate) fn load(&self, connection: &Connection, retain: Retain<'_>) -> Result<LoadedInput> {
        let whole = ForecastInput {
            plain: self.clone(),
            with: WithFlag::default(),
            accept: AcceptFlag::default(),
            given: OnceLock::new(),
        };
        whole.load(connection, retain)
    }
}

impl ForecastInput {
    pub(crate) fn is_saved(&self) -> bool {
        !self.paths().is_empty()
    }

    /// Those of `-f`.
    pub(crate) fn paths(&self) -> &[PathBuf] {
        &self.plain.input.paths
    }

    /// Reads the files that hold for every cluster, so that a fault in one is told once.
    pub(crate) fn prepare(&self, connection: &Connection) -> Result<()> {
        self.given(connection).map(drop)
    }

    fn given(&self, connection: &Connection) -> Result<&Given> {
        if let Some(given) = self.given.get() {
            return Ok(given);
        }
        let all = self.paths().iter().chain(&self.with.paths);
        if !self.with.paths.is_empty() && all.filter(|path| is_stdin(path)).count() > 1 {
            bail!("standard input can be read only once; give -f or --with a file");
        }
        let given = Given {
            rules: Rules::load(self.plain.rules.as_deref())?,
            accepted: self.accept.load()?.into(),
            manifests: self.with.read(connection.namespace.as_deref())?,
        };
        Ok(self.given.get_or_init(|| given))
    }

    pub(crate) fn reads_stdin(&self) -> bool {
        let mut paths = self.paths().iter().chain(&self.with.paths);
        paths.any(|path| is_stdin(path))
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
        let given = self.given(connection)?;
        let (rules, manifests) = (given.rules.clone(), given.manifests.clone());
        let overlay = Overlay::new(manifests.written().to_vec());
        let paths = match &connection.saved {
            Some(saved) => vec![saved.path.clone()],
            None => input.paths.clone(),
        };
        let copies = (paths.len() > 1).then(Copies::default);
        let planned = manifests
            .written()
            .iter()
            .filter_map(|it| it.object.clone());
        let input = &Input {
            paths,
            planned: planned.collect(),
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
        let snapshot = UntilExit::new(std::mem::take(&mut loaded.cluster).snapshot());
        Ok(LoadedInput {
            snapshot,
            origin: input.origin(&loaded) + &self.with.origin(),
            loaded,
            manifests,
            live: None,
            rules,
            accepted: given.accepted.clone(),
            name_in_fleet: connection.saved.as_ref().map(|saved| saved.name.clone()),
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
    pub(crate) fn forecaster(&self) -> UntilExit<Forecaster<'_>> {
        let (snapshot, rules, now) = self.facts();
        UntilExit::new(Forecaster::new(snapshot, rules, now))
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
        UntilExit::new(remedies).advise(assessment, together);
    }

    pub(crate) fn set_occasion(&mut self, occasion: Occasion) {
        self.rules.set_occasion(occasion);
    }

    pub(crate) fn facts(&self) -> (&Snapshot, &Rules, Timestamp) {
        let now = self.loaded.taken_at.unwrap_or_else(Timestamp::now);
        (&self.snapshot, &self.rules, now)
    }

    /// Only a roll needs the records of past drains, so a live cluster is not asked for them before.
    pub(crate) fn past_drains(&self) -> Cow<'_, PastDrains> {
        match &self.live {
            Some(live) => Cow::Owned(live.past_drains()),
            None => Cow::Borrowed(&self.loaded.past_drains),
        }
    }

    /// Warns of accepted risks that no longer exist. Call it once these nodes have been judged.
    pub(crate) fn warn_of_unused_acceptances(&self, nodes: &[&str]) {
        let nodes = BTreeSet::from_iter(nodes.iter().copied());
        let was_judged = |pod: &Pod| pod.node.is_empty() || nodes.contains(&*pod.node);
        for warning in self.policy().unused(&self.snapshot, was_judged) {
            output::warning_of_unused(&warning);
        }
    }

    /// Its name in a fleet, or the kubeconfig context that was read. A plain dump does not say.
    pub(crate) fn context(&self) -> Option<&str> {
        let context = self.loaded.context.as_deref();
        self.name_in_fleet.as_deref().or(context)
    }

    /// The Nodes that drift because of `--with`, sorted. There are none where that is not known.
    pub(crate) fn drifted_nodes(&self) -> &[Text] {
        &self.drifted_nodes
    }

    pub(crate) fn drainers(&self) -> &Drainers {
        &self.rules.drainers
    }
}
