//! `--group-by` and `-n`: whose workloads are shown, and in which sections.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::connection::Connection;
use super::output::{self, Format};
use crate::api::Verdict;
use crate::cluster::{Cluster, Kind, Labels, Pod};
use crate::forecast::owners;

const NAMESPACE: &str = "namespace";

#[derive(clap::Args)]
pub(super) struct GroupBy {
    /// Give each team a section: by namespace, or by this label of the workload or its namespace
    #[arg(long, value_name = "namespace|LABEL", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    group_by: Option<String>,
}

/// A namespace, a kind and a name.
pub(crate) type WorkloadKey<'a> = (&'a str, &'a str, &'a str);

#[derive(Default)]
pub(crate) struct Teams<'a> {
    /// The only namespace that is shown.
    pub(crate) namespace: Option<&'a str>,
    grouping: Grouping<'a>,
}

#[derive(Default)]
enum Grouping<'a> {
    #[default]
    None,
    Namespace,
    Label {
        key: &'a str,
        cluster: &'a Cluster,
        /// For a workload, the label of its top owner that has one, or else of its pods.
        values: HashMap<WorkloadKey<'a>, &'a str>,
    },
}

impl GroupBy {
    pub(super) fn needs_labels(&self) -> bool {
        self.group_by.as_ref().is_some_and(|key| key != NAMESPACE)
    }

    /// A page has sections even if none were asked for.
    pub(super) fn teams<'a>(
        &'a self,
        cluster: &'a Cluster,
        connection: &'a Connection,
        format: Format,
    ) -> Teams<'a> {
        self.teams_of([], cluster, connection, format)
    }

    /// The same, with the labels of workloads that may have no pods.
    pub(super) fn teams_of<'a>(
        &'a self,
        labelled: impl IntoIterator<Item = (WorkloadKey<'a>, &'a Labels)>,
        cluster: &'a Cluster,
        connection: &'a Connection,
        format: Format,
    ) -> Teams<'a> {
        let namespace = connection.namespace.as_deref();
        if format.is_data() && (namespace.is_some() || self.group_by.is_some()) {
            output::warning(
                "JSON and YAML are always whole, so --namespace and --group-by are ignored",
            );
        }
        let grouping = match self.group_by.as_deref() {
            None if format != Format::Html => Grouping::None,
            None | Some(NAMESPACE) => Grouping::Namespace,
            Some(key) => by_label(key, labelled, cluster),
        };
        Teams {
            namespace,
            grouping,
        }
    }
}

fn by_label<'a>(
    key: &'a str,
    labelled: impl IntoIterator<Item = (WorkloadKey<'a>, &'a Labels)>,
    cluster: &'a Cluster,
) -> Grouping<'a> {
    let own = |(workload, labels): (_, &'a Labels)| Some((workload, &**labels.get(key)?));
    let mut values = HashMap::from_iter(labelled.into_iter().filter_map(own));
    for Pod { meta, .. } in cluster.all::<Pod>() {
        let chain = owners::chain(cluster, meta);
        let above = chain.iter().rev().filter_map(|link| link.object());
        let metas = above
            .filter(|owner| owner.kind() != Kind::Node)
            .map(|owner| owner.meta());
        if let Some(value) = metas.chain([meta]).find_map(|meta| meta.labels.get(key)) {
            let names = chain
                .iter()
                .map(|link| (&*link.reference.kind, &*link.reference.name));
            for (kind, name) in names.chain([("Pod", &*meta.name)]) {
                values
                    .entry((&*meta.namespace, kind, name))
                    .or_insert(&**value);
            }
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

    pub(crate) fn shows(&self, namespace: &str) -> bool {
        self.namespace.is_none_or(|only| only == namespace)
    }

    /// Says that the verdict is of more than is shown. `own` is that of the namespace alone.
    pub(crate) fn narrowing(&self, own: Option<Verdict>) -> Option<String> {
        let alone = own.map_or("has no pod here".to_owned(), |own| {
            format!("alone is {own}")
        });
        Some(format!(
            "The verdict is of every namespace. Only {} is shown, which {alone}.",
            self.namespace?
        ))
    }

    /// The items that are shown, by the title of their section. Without grouping it is empty.
    pub(crate) fn sections<T>(
        &self,
        items: impl IntoIterator<Item = T>,
        workload: impl Fn(&T) -> WorkloadKey<'_>,
    ) -> BTreeMap<String, Vec<T>> {
        let mut sections: BTreeMap<_, Vec<T>> = BTreeMap::new();
        for item in items {
            let workload = workload(&item);
            if self.shows(workload.0) {
                sections.entry(self.title(workload)).or_default().push(item);
            }
        }
        sections
    }

    fn title(&self, workload @ (namespace, ..): WorkloadKey) -> String {
        match &self.grouping {
            Grouping::None => String::new(),
            Grouping::Namespace => format!("Namespace {namespace}"),
            Grouping::Label {
                key,
                cluster,
                values,
            } => {
                let inherited = || {
                    let labels = &cluster
                        .object(Kind::Namespace, "", namespace)?
                        .meta()
                        .labels;
                    Some(&**labels.get(key)?)
                };
                match values.get(&workload).copied().or_else(inherited) {
                    Some(value) => format!("{key}={value}"),
                    None => format!("No {key} label"),
                }
            }
        }
    }
}
