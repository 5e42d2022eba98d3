//! The operator's connection to the API server.

use std::time::Duration;

use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::ConfigExt;
use kube::{Client, Config};
use tower::{BoxError, ServiceBuilder};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// hyper's own limit is 400 KiB, which every connection that has carried a list would keep.
const BUFFER_BYTES: usize = 32 << 10;

/// It neither retries nor asks for compression: each caller has its own deadline and backoff, and
/// within a cluster, compressing a list costs the API server more than sending it does.
pub(super) fn connect(config: &Config) -> kube::Result<Client> {
    // Only kube's own stack can tunnel, and it lets neither setting below be changed.
    if config.proxy_url.is_some() {
        let mut config = config.clone();
        config.default_retry = false;
        config.disable_compression = true;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        return Client::try_from(config);
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    // Or a new connection's first request, often a report, waits 40 ms for a delayed ACK.
    tcp.set_nodelay(true);
    let http = legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .http1_max_buf_size(BUFFER_BYTES)
        .build(config.rustls_https_connector_with_connector(tcp)?);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http);
    Ok(Client::new(service, &config.default_namespace))
}
