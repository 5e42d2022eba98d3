//! A user's client certificate and its key.

use std::fs;

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use kube::config::AuthInfo;
use rustls::InconsistentKeys;
use rustls::crypto::ring::sign::any_supported_type;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use rustls::sign::CertifiedKey;
use secrecy::ExposeSecret;

/// The certificate that the kubeconfig gives the user, if it gives one.
pub(super) fn of_user(user: &AuthInfo) -> Result<Option<CertifiedKey>> {
    let certificate = read(
        "client-certificate",
        user.client_certificate_data.as_deref(),
        user.client_certificate.as_deref(),
    )?;
    let key = read(
        "client-key",
        user.client_key_data.as_ref().map(|it| it.expose_secret()),
        user.client_key.as_deref(),
    )?;
    match (certificate, key) {
        (Some(certificate), Some(key)) => from_pem(&certificate, &key).map(Some),
        (Some(_), None) => bail!("the user has a client-certificate, but no client-key"),
        (None, _) => Ok(None),
    }
}

/// A kubeconfig holds a field's bytes as `FIELD-data`, or names their file as `FIELD`.
fn read(field: &str, data: Option<&str>, path: Option<&str>) -> Result<Option<Vec<u8>>> {
    if let Some(data) = data.filter(|data| !data.is_empty()) {
        // Go's decoder, which kubectl uses, passes over line breaks.
        let bytes = BASE64_STANDARD.decode(data.replace(['\r', '\n'], "")).ok();
        return bytes
            .with_context(|| format!("{field}-data is not base64"))
            .map(Some);
    }
    let read = |path| fs::read(path).with_context(|| format!("cannot read {field} {path}"));
    path.filter(|path| !path.is_empty()).map(read).transpose()
}

/// No error quotes its input, which is secret.
pub(super) fn from_pem(certificate: &[u8], key: &[u8]) -> Result<CertifiedKey> {
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(certificate).collect();
    let chain = chain.ok().filter(|chain| !chain.is_empty());
    let chain = chain.context("the client certificate is not in PEM format")?;
    let key = PrivateKeyDer::from_pem_slice(key).ok();
    let key = key.context("the client key is not an unencrypted private key in PEM format")?;
    let key = any_supported_type(&key).ok().context(
        "the client key is of a type that is not supported; ask for a certificate whose key is \
         RSA of 2,048 to 4,096 bits, P-256, P-384 or Ed25519",
    )?;
    let certified = CertifiedKey::new(chain, key);
    // Any other error only says that rustls cannot parse the certificate, as with X.509 version 1.
    // It is the server that must parse and verify it.
    if certified.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
        bail!("the client key does not belong to the client certificate");
    }
    Ok(certified)
}
