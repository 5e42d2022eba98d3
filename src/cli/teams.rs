//! `--group-by` and `-n`: whose workloads are shown, and in which sections.

use foldhash::HashMap;

use super::output::{self, Format};
use crate::api::Workload;
use crate::cluster::{Cluster, Kind, Labels, Pod};
use crate::forecast::owners;

const NAMESPACE: &str = "namespace";

#[derive(clap::Args)]
pub(crate) struct GroupBy {
    /// Give each team a section: by namespace, or by this label of the workload or its namespace
    #[arg(long, value_name = "namespace|LABEL", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    group_by: Option<String>,
}

#[derive(Clone)]
pub(crate) struct Teams<'a> {
    /// The only namespace that is shown.
    pub(crate) namespace: Option<&'a str>,
    grouping: Grouping<'a>,
}

#[derive(Clone)]
enum Grouping<'a> {
    None,
    Namespace,
    Label {
        key: &'a str,
        cluster: &'a Cluster,
        /// For a workload, the label of its top owner that has one, or else of its pods.
        values: HashMap<Workload, &'a str>,
    },
}

impl GroupBy {
    pub(crate) fn needs_labels(&self) -> bool {
        self.group_by.as_ref().is_some_and(|key| key != NAMESPACE)
    }

    /// A page has sections even if none were asked for. `labelled` are workloads that may have no pods.
    pub(crate) fn teams<'a>(
        &'a self,
        labelled: impl IntoIterator<Item = (&'a Workload, &'a Labels)>,
        cluster: &'a Cluster,
        namespace: Option<&'a str>,
        format: Format,
    ) -> Teams<'a> {
        if format.is_data() && namespace.is_some() {
            output::warning("JSON and YAML are always whole, so --namespace does not narrow them");
        }
        let grouping = self.grouping(format, |key| by_label(key, labelled, cluster));
        Teams {
            namespace,
            grouping,
        }
    }

    /// For a fleet, whose clusters have each told the teams of their own workloads.
    pub(crate) fn known<'a>(
        &'a self,
        teams: impl Iterator<Item = (&'a Workload, &'a str)>,
        cluster: &'a Cluster,
        namespace: Option<&'a str>,
        format: Format,
    ) -> Teams<'a> {
        let values = teams.map(|(workload, team)| (workload.clone(), team));
        let grouping = self.grouping(format, |key| Grouping::Label {
            key,
            cluster,
            values: values.collect(),
        });
        Teams {
            namespace,
            grouping,
        }
    }

    fn grouping<'a>(
        &'a self,
        format: Format,
        by_label: impl FnOnce(&'a str) -> Grouping<'a>,
    ) -> Grouping<'a> {
        match self.group_by.as_deref() {
            None if format != Format::Html => Grouping::None,
            None | Some(NAMESPACE) => Grouping::Namespace,
            Some(key) => by_label(key),
        }
    }
}

fn by_label<'a>(
    key: &'a str,
    labelled: impl IntoIterator<Item = (&'a Workload, &'a Labels)>,
    cluster: &'a Cluster,
) -> Grouping<'a> {
    let own =
        |(workload, labels): (&Workload, &'a Labels)| Some((workload.clone(), &**labels.get(key)?));
    let mut values = HashMap::from_iter(labelled.into_iter().filter_map(own));
    for pod @ Pod { meta, .. } in cluster.all::<Pod>() {
        let chain = owners::chain(cluster, meta);
        let above = chain.iter().rev().filter_map(|link| link.object());
        let metas = above
            .filter(|owner| owner.kind() != Kind::Node)
            .map(|owner| owner.meta());
        if let Some(value) = metas.chain([meta]).find_map(|meta| meta.labels.get(key)) {
            values
                .entry(owners::workload_of(cluster, pod))
                .or_insert(&**value);
        }
    }
    let mut namespaces = cluster.objects(Kind::Namespace);
    if values.is_empty() && !namespaces.any(|each| each.meta().labels.get(key).is_some()) {
        output::warning(&format!("no workload or namespace has the label {key}"));
    }
    Grouping::Label {
        key,
        cluster,
        values,
    }
}

impl Teams<'_> {
    pub(crate) fn is_grouped(&self) -> bool {
        !matches!(self.grouping, Grouping::None)
    }

    /// What belongs to no namespace concerns everybody.
    pub(crate) fn shows(&self, namespace: &str) -> bool {
        namespace.is_empty() || self.namespace.is_none_or(|only| only == namespace)
    }

    /// The workload's namespace or its label's value, whichever teams are told by.
    pub(crate) fn team_of<'w>(&'w self, workload: &'w Workload) -> Option<&'w str> {
        match &self.grouping {
            Grouping::None => None,
            Grouping::Namespace => Some(&*workload.namespace).filter(|name| !name.is_empty()),
            Grouping::Label {
                key,
                cluster,
                values,
            } => values.get(workload).copied().or_else(|| {
                let namespace = cluster.object(Kind::Namespace, "", &workload.namespace)?;
                Some(&**namespace.meta().labels.get(key)?)
            }),
        }
    }

    /// The title of the workload's section. Without grouping it is empty.
    pub(crate) fn title(&self, workload: &Workload) -> String {
        match (&self.grouping, self.team_of(workload)) {
            (Grouping::None, _) => String::new(),
            _ if workload.namespace.is_empty() => "The nodes".to_owned(),
            (Grouping::Namespace, _) => format!("Namespace {}", workload.namespace),
            (Grouping::Label { key, .. }, Some(value)) => format!("{key}={value}"),
            (Grouping::Label { key, .. }, None) => format!("No {key} label"),
        }
    }
}
