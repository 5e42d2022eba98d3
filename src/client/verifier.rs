//! Verifies the server's certificate against the authorities that the kubeconfig names.

use std::error::Error;
use std::io;
use std::path::PathBuf;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, RootCertStore, SignatureScheme};

/// It verifies as rustls does. Like kubectl, it also accepts a server that presents the very
/// certificate that is named as the authority.
#[derive(Debug)]
pub(super) struct Verifier {
    authorities: Vec<CertificateDer<'static>>,
    /// Within a cluster, the file in which the kubelet keeps the authorities current.
    file: Option<PathBuf>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub(super) fn new(
        authorities: &[Vec<u8>],
        file: Option<PathBuf>,
        algorithms: WebPkiSupportedAlgorithms,
    ) -> Self {
        Self {
            authorities: authorities.iter().cloned().map(Into::into).collect(),
            file,
            algorithms,
        }
    }

    /// Connections are seldom made, so the file is read for each, and a rotation needs no restart.
    fn current_authorities(&self) -> Vec<CertificateDer<'static>> {
        let read = |path| -> Option<Vec<_>> {
            let certificates = CertificateDer::pem_file_iter(path).ok()?;
            certificates.collect::<Result<_, _>>().ok()
        };
        let from_file = self.file.as_ref().and_then(read);
        from_file.unwrap_or_else(|| self.authorities.clone())
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        server_name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let authorities = self.current_authorities();
        let is_an_authority = authorities.iter().any(|it| it == certificate);
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(authorities);

        let parsed = ParsedCertificate::try_from(certificate)?;
        let algorithms = self.algorithms.all;
        match verify_server_cert_signed_by_trust_anchor(
            &parsed,
            &roots,
            intermediates,
            now,
            algorithms,
        ) {
            // webpki checks the dates first, so an expired certificate fails with another error.
            Err(rustls::Error::InvalidCertificate(error))
                if is_an_authority && lacks_only_an_issuer(&error) => {}
            other => other?,
        }
        verify_server_name(&parsed, server_name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// Whether the certificate was refused because no authority has signed it, or because it is one.
fn lacks_only_an_issuer(error: &CertificateError) -> bool {
    match error {
        CertificateError::UnknownIssuer => true,
        CertificateError::Other(other) => {
            other.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity)
        }
        _ => false,
    }
}

/// What is wrong with the server's certificate and what to do, if that is why a request failed.
pub(crate) fn certificate_problem(error: &(dyn Error + 'static)) -> Option<String> {
    let rustls::Error::InvalidCertificate(problem) = tls_error_in(error)? else {
        return None;
    };
    Some(match problem {
        _ if lacks_only_an_issuer(problem) || *problem == CertificateError::BadSignature => {
            "the server's certificate is not signed by a trusted authority; name the cluster's \
             own in the kubeconfig's certificate-authority, or with --certificate-authority"
                .to_owned()
        }
        CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => {
            format!(
                "the server's {problem}; use one of those names in the kubeconfig's server or \
                 tls-server-name"
            )
        }
        CertificateError::Expired | CertificateError::ExpiredContext { .. } => {
            "the server's certificate has expired; renew it, or check this machine's clock"
                .to_owned()
        }
        _ => format!("the server's certificate is refused: {problem}"),
    })
}

/// An I/O error does not give the error that it wraps as its source.
fn tls_error_in<'e>(error: &'e (dyn Error + 'static)) -> Option<&'e rustls::Error> {
    if let Some(found) = error.downcast_ref() {
        return Some(found);
    }
    match error.downcast_ref::<io::Error>() {
        Some(wrapper) => tls_error_in(wrapper.get_ref()?),
        None => tls_error_in(error.source()?),
    }
}
