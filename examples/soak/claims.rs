//! Every version of every report, however briefly it stood.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::StreamExt;
use futures::future::{AbortHandle, abortable};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, Config};
use serde_json::{Value, json};

use crate::harness::plane::Plane;
use drainsight::api::DrainReport;

pub(crate) struct Claims {
    seen: Arc<Mutex<Vec<Value>>>,
    watch: AbortHandle,
}

impl Claims {
    pub(crate) fn watch(plane: &Plane) -> Self {
        let file = Kubeconfig::read_from(plane.kubeconfig()).expect("a kubeconfig");
        let seen = Arc::<Mutex<Vec<Value>>>::default();
        let claims = seen.clone();
        let (watching, watch) = abortable(async move {
            let config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await;
            let mut config = config.expect("a usable kubeconfig");
            config.proxy_url = None;
            let api = Api::<DrainReport>::all(Client::try_from(config).expect("a client"));
            let mut events = watcher::watcher(api, watcher::Config::default()).boxed();
            while let Some(event) = events.next().await {
                match event {
                    Ok(Event::Apply(report) | Event::InitApply(report)) => {
                        claims.lock().unwrap().push(json!(report))
                    }
                    Ok(_) => {}
                    Err(_) => tokio::time::sleep(Duration::from_millis(200)).await,
                }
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
    pub(crate) fn finish(self) -> Vec<Value> {
        self.watch.abort();
        std::mem::take(&mut self.seen.lock().unwrap())
    }
}
