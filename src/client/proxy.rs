//! The way to the server: direct, or through the proxy that the kubeconfig or `HTTPS_PROXY` names.

use anyhow::{Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderValue, Uri};
use hyper_rustls::{HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::rt::TokioIo;
use percent_encoding::percent_decode_str;
use rustls::ClientConfig;
use tokio::net::TcpStream;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt};

/// Opens a stream to an address. The stream is encrypted already if the proxy speaks HTTPS.
pub(super) type Route = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

pub(super) fn route(proxy: Option<&Uri>, tcp: HttpConnector, tls: &ClientConfig) -> Result<Route> {
    let Some(proxy) = proxy else {
        let direct = tcp.map_response(MaybeHttpsStream::Http);
        return Ok(Route::new(direct.map_err(BoxError::from)));
    };
    match proxy.scheme_str() {
        Some("socks5" | "socks5h") => {
            let mut socks = SocksV5::new(proxy.clone(), tcp);
            if let Some((user, password)) = credentials_in(proxy) {
                socks = socks.with_auth(user, password);
            }
            let socks = socks.map_response(MaybeHttpsStream::Http);
            Ok(Route::new(socks.map_err(BoxError::from)))
        }
        Some("http" | "https") => {
            let builder = HttpsConnectorBuilder::new().with_tls_config(tls.clone());
            let to_proxy = builder.https_or_http().enable_http1().wrap_connector(tcp);
            let mut tunnel = Tunnel::new(proxy.clone(), to_proxy);
            if let Some((user, password)) = credentials_in(proxy) {
                let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
                tunnel = tunnel.with_auth(HeaderValue::try_from(format!("Basic {encoded}"))?);
            }
            Ok(Route::new(tunnel.map_err(BoxError::from)))
        }
        _ => bail!("the proxy's URL must begin with http://, https:// or socks5://"),
    }
}

/// The user and the password of `scheme://user:password@host`.
fn credentials_in(proxy: &Uri) -> Option<(String, String)> {
    let (both, _host) = proxy.authority()?.as_str().rsplit_once('@')?;
    let (user, password) = both.split_once(':').unwrap_or((both, ""));
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Some((decode(user), decode(password)))
}
