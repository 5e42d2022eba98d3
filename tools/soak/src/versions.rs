//! Every version of every object of a kind, however briefly it stood.

use std::fmt::Debug;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::StreamExt;
use futures::future::{AbortHandle, abortable};
use harness::plane::Plane;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, Config, Resource};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub(crate) struct Seen {
    pub(crate) object: Value,
    pub(crate) arrival: Arrival,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Arrival {
    /// Versions before this one may have been missed.
    Listed,
    Changed,
    /// Its last state, with the version of its deletion.
    Deleted,
}

pub(crate) struct Versions {
    seen: Arc<Mutex<Vec<Seen>>>,
    watch: AbortHandle,
}

impl Versions {
    pub(crate) fn watch<K>(plane: &Plane) -> Self
    where
        K: Resource<DynamicType = ()>
            + Clone
            + Debug
            + Serialize
            + DeserializeOwned
            + Send
            + 'static,
    {
        let file = Kubeconfig::read_from(plane.kubeconfig()).expect("a kubeconfig");
        let seen = Arc::<Mutex<Vec<Seen>>>::default();
        let versions = seen.clone();
        let (watching, watch) = abortable(async move {
            let config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await;
            let mut config = config.expect("a usable kubeconfig");
            config.proxy_url = None;
            let api = Api::<K>::all(Client::try_from(config).expect("a client"));
            let mut events = watcher::watcher(api, watcher::Config::default()).boxed();
            while let Some(event) = events.next().await {
                let (object, arrival) = match event {
                    Ok(Event::Apply(object)) => (json!(object), Arrival::Changed),
                    Ok(Event::Delete(object)) => (json!(object), Arrival::Deleted),
                    Ok(Event::InitApply(object)) => (json!(object), Arrival::Listed),
                    Ok(Event::Init | Event::InitDone) => continue,
                    Err(_) => {
                        tokio::time::sleep(Duration::from_millis(200)).await;
                        continue;
                    }
                };
                versions.lock().unwrap().push(Seen { object, arrival });
            }
        });
        std::thread::spawn(|| {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build();
            runtime.expect("a runtime").block_on(watching)
        });
        Self { seen, watch }
    }

    /// Stops watching, and gives the versions in the order that they came.
    pub(crate) fn finish(self) -> Vec<Seen> {
        self.watch.abort();
        std::mem::take(&mut self.seen.lock().unwrap())
    }
}
