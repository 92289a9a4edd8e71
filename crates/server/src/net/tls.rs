//! TLS for the limiter's ports, with certificates that reload when they are renewed.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use arc_swap::ArcSwap;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tracing::{info, warn};

use super::Port;
use super::stream::Stream;
use crate::config::Security;

const POLL: Duration = Duration::from_secs(1);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Tls {
    paths: Files<PathBuf>,
    acceptors: ArcSwap<Acceptors>,
}

#[derive(Default, PartialEq)]
struct Files<T> {
    chain: T,
    key: T,
    client_ca: Option<T>,
}

struct Acceptors {
    pem: Files<Vec<u8>>,
    http: TlsAcceptor,
    grpc: TlsAcceptor,
}

impl Tls {
    pub fn new(security: &Security) -> anyhow::Result<Option<Self>> {
        let (Some(chain), Some(key)) = (security.tls_cert.clone(), security.tls_key.clone()) else { return Ok(None) };
        let paths = Files { chain, key, client_ca: security.tls_client_ca.clone() };
        let acceptors = ArcSwap::from_pointee(Acceptors::new(paths.read()?)?);
        Ok(Some(Self { paths, acceptors }))
    }

    pub async fn accept(&self, port: Port, socket: TcpStream) -> anyhow::Result<Stream> {
        let acceptors = self.acceptors.load_full();
        let acceptor = if port == Port::Grpc { &acceptors.grpc } else { &acceptors.http };
        Ok(Stream::new(tokio::time::timeout(HANDSHAKE_TIMEOUT, acceptor.accept(socket)).await??))
    }

    /// Compares contents, which also sees a Secret's symlink being swapped.
    pub async fn follow_renewals(&self) {
        let mut complaint = None;
        loop {
            tokio::time::sleep(POLL).await;
            let failure = self.reload().err().map(|error| format!("{error:#}"));
            if let Some(error) = failure.as_ref().filter(|_| failure != complaint) {
                warn!(error, "keeping the last good certificate");
            }
            complaint = failure;
        }
    }

    fn reload(&self) -> anyhow::Result<()> {
        let pem = self.paths.read()?;
        if pem != self.acceptors.load().pem {
            self.acceptors.store(Arc::new(Acceptors::new(pem)?));
            info!("reloaded the certificate");
        }
        Ok(())
    }
}

impl Files<PathBuf> {
    fn read(&self) -> anyhow::Result<Files<Vec<u8>>> {
        let read = |flag, path: &Path| {
            let pem = std::fs::read(path).with_context(|| format!("{flag}: cannot read {}", path.display()))?;
            anyhow::Ok(pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&pem).to_vec())
        };
        Ok(Files {
            chain: read("--tls-cert", &self.chain)?,
            key: read("--tls-key", &self.key)?,
            client_ca: self.client_ca.as_ref().map(|path| read("--tls-client-ca", path)).transpose()?,
        })
    }
}

impl Acceptors {
    fn new(pem: Files<Vec<u8>>) -> anyhow::Result<Self> {
        #[expect(deprecated, reason = "ring is the one provider that Weir links")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let verifier = match &pem.client_ca {
            None => WebPkiClientVerifier::no_client_auth(),
            Some(authorities) => {
                let mut roots = RootCertStore::empty();
                for authority in certificates(authorities).context("--tls-client-ca")? {
                    roots.add(authority).context("--tls-client-ca")?;
                }
                WebPkiClientVerifier::builder_with_provider(Arc::new(roots), provider.clone()).build()?
            }
        };
        let chain = certificates(&pem.chain).context("--tls-cert")?;
        let key = PrivateKeyDer::from_pem_slice(&pem.key).context("--tls-key: give a PEM key with no passphrase")?;
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(verifier)
            .with_single_cert(chain, key)
            .context("--tls-key does not suit --tls-cert")?;
        let speaking = |protocol: &str| {
            let mut config = config.clone();
            config.alpn_protocols = vec![protocol.into()];
            TlsAcceptor::from(Arc::new(config))
        };
        Ok(Self { http: speaking("http/1.1"), grpc: speaking("h2"), pem })
    }
}

fn certificates(pem: &[u8]) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let certificates = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>()?;
    ensure!(!certificates.is_empty(), "the file holds no PEM certificate");
    Ok(certificates)
}
