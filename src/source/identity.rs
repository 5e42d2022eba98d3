//! Tells when one input holds several clusters, whose objects would merge into one that does not exist.

use std::collections::BTreeMap;
use std::path::Path;

use foldhash::{HashMap, HashSet};

use super::files::name_of;
use crate::cluster::{Key, Kind, Object, Uid};

/// The API server makes these when a cluster begins, and they keep their UIDs as long as it lives.
const LANDMARKS: [(Kind, &str, &str); 6] = [
    (Kind::Namespace, "", "kube-system"),
    (Kind::Namespace, "", "kube-public"),
    (Kind::Namespace, "", "default"),
    (Kind::Service, "default", "kubernetes"),
    (Kind::PriorityClass, "", "system-cluster-critical"),
    (Kind::PriorityClass, "", "system-node-critical"),
];

/// Holds the clause that says how it shows.
#[derive(Debug, thiserror::Error)]
#[error(
    "the input holds more than one cluster: {0}. Give one; or give each its own file or folder, \
     and pass --each to nodes, rehearse or check"
)]
pub(crate) struct SeveralClusters(String);

/// What the objects of the file that is being read show of their cluster.
#[derive(Default)]
pub(super) struct Marks {
    landmarks: Vec<(Kind, Key, Uid)>,
    nodes: Vec<Uid>,
    /// Those of its pods.
    controllers: Vec<Uid>,
}

impl Marks {
    pub(super) fn notice(&mut self, object: &Object) {
        let (kind, meta) = (object.kind(), object.meta());
        match kind {
            _ if meta.uid == Uid::Absent => {}
            Kind::Pod => {
                let uid = meta.controller().map(|owner| &owner.uid);
                // Replicas come one after another.
                let new = uid.filter(|&uid| self.controllers.last() != Some(uid));
                self.controllers.extend(new.cloned());
            }
            Kind::Node => self.nodes.push(meta.uid.clone()),
            _ if LANDMARKS.contains(&(kind, &meta.namespace, &meta.name)) => {
                self.landmarks.push((kind, meta.key(), meta.uid.clone()));
            }
            _ => {}
        }
    }
}

/// What the files so far have shown.
#[derive(Default)]
pub(super) struct Identity {
    /// The UID of each, and the file that it was first in.
    landmarks: BTreeMap<(Kind, Key), (Uid, String)>,
    snapshot: Option<String>,
    /// The files that hold both Nodes and pods, with the UIDs of those Nodes and of the pods'
    /// controllers.
    dumps: Vec<(String, Vec<Uid>)>,
}

impl Identity {
    pub(super) fn add_file(
        &mut self,
        path: &Path,
        marks: Marks,
        snapshots: usize,
    ) -> Result<(), SeveralClusters> {
        let file = || name_of(path);
        for _ in 0..snapshots {
            if let Some(first) = self.snapshot.replace(file()) {
                let files = both(&first, &file());
                return Err(SeveralClusters(format!(
                    "there are two snapshots in {files}"
                )));
            }
        }
        for (kind, key, uid) in marks.landmarks {
            let known = self.landmarks.entry((kind, key.clone()));
            let (first_uid, first) = known.or_insert_with(|| (uid.clone(), file()));
            if *first_uid != uid {
                let files = both(first, &file());
                return Err(SeveralClusters(format!(
                    "{kind} {key} has two UIDs in {files}"
                )));
            }
        }
        if !marks.nodes.is_empty() && !marks.controllers.is_empty() {
            self.dumps
                .push((file(), [marks.nodes, marks.controllers].concat()));
        }
        Ok(())
    }

    /// Dumps may lack every landmark. Parts of one cluster still share a Node, or a controller.
    pub(super) fn insist_on_one(&self) -> Result<(), SeveralClusters> {
        if self.dumps.len() < 2 {
            return Ok(());
        }
        let mut dumps_with: HashMap<&Uid, usize> = HashMap::default();
        for (_, uids) in &self.dumps {
            for uid in HashSet::from_iter(uids) {
                *dumps_with.entry(uid).or_default() += 1;
            }
        }
        let mut dumps = self.dumps.iter();
        match dumps.find(|(_, uids)| uids.iter().all(|uid| dumps_with[uid] == 1)) {
            Some((file, _)) => Err(SeveralClusters(format!(
                "several files hold nodes and pods, and {file} shares neither a Node nor a pod's \
                 controller with the others"
            ))),
            None => Ok(()),
        }
    }
}

fn both(first: &str, second: &str) -> String {
    if first == second {
        first.to_owned()
    } else {
        format!("{first} and {second}")
    }
}
