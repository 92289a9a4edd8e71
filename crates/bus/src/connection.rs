use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_nats::connection::State;
use async_nats::{Client, ConnectOptions, Event, ServerAddr, jetstream};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::{Error, Result};

/// A connection to NATS that reconnects by itself. Cheap to clone.
#[derive(Clone)]
pub struct Bus {
    pub(crate) client: Client,
    pub(crate) jetstream: jetstream::Context,
}

impl Bus {
    /// Returns at once and connects in the background. `urls` has commas between servers, and may hold credentials.
    pub async fn connect(urls: &str, ca: Option<&Path>) -> Result<Self> {
        let (servers, credentials) = split_credentials(urls)?;
        if let Some(path) = ca {
            std::fs::read(path).map_err(|cause| Error::Certificates { path: path.to_owned(), cause })?;
        }
        let target = Arc::new(Target { servers, credentials, ca: ca.map(Path::to_owned) });
        let (logged_target, last_event) = (target.clone(), Mutex::new(None));
        let client = target
            .options()
            .event_callback(move |event| {
                // Each attempt to reconnect fails with the same event.
                let is_news =
                    last_event.lock().is_ok_and(|mut last| last.replace(event.clone()) != Some(event.clone()));
                logged_target.clone().log(is_news.then_some(event))
            })
            .retry_on_initial_connect()
            .ping_interval(Duration::from_secs(5))
            .reconnect_delay_callback(|attempts| Duration::from_millis(100 * attempts.saturating_sub(1).min(5) as u64))
            .connect(&target.servers)
            .await?;
        Ok(Self { jetstream: jetstream::new(client.clone()), client })
    }

    pub fn is_connected(&self) -> bool {
        self.client.connection_state() == State::Connected
    }
}

struct Target {
    servers: Vec<ServerAddr>,
    credentials: Credentials,
    ca: Option<PathBuf>,
}

impl Target {
    fn options(&self) -> ConnectOptions {
        // One `tls://` makes TLS required of all servers, also of those that a cluster announces.
        let needs_tls = self.ca.is_some() || self.servers.iter().any(ServerAddr::tls_required);
        let options = ConnectOptions::new().name("weir").require_tls(needs_tls);
        let options = self.ca.iter().cloned().fold(options, ConnectOptions::add_root_certificates);
        match &self.credentials {
            Credentials::None => options,
            Credentials::Token(token) => options.token(token.clone()),
            Credentials::Password { user, password } => options.user_and_password(user.clone(), password.clone()),
        }
    }

    async fn log(self: Arc<Self>, event: Option<Event>) {
        match event {
            None | Some(Event::Closed | Event::Draining) => {}
            Some(Event::Connected) => tracing::info!("connected to NATS"),
            // The event says only "IO error". One attempt of our own tells a closed port from a bad certificate.
            Some(Event::ClientError(_)) => drop(tokio::spawn(async move {
                if let Err(error) = self.options().connect(&self.servers).await {
                    tracing::warn!(error = error.to_string(), "waiting for NATS");
                }
            })),
            Some(event) => tracing::warn!("NATS: {event}"),
        }
    }
}

#[cfg_attr(test, derive(Debug, PartialEq))]
enum Credentials {
    None,
    Token(String),
    Password { user: String, password: String },
}

/// The client ignores credentials in an address, and may log the address.
fn split_credentials(urls: &str) -> Result<(Vec<ServerAddr>, Credentials)> {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let mut credentials = Credentials::None;
    let mut servers = Vec::new();
    for text in urls.split(',') {
        let url = Url::parse(text.trim()).map_err(|error| Error::Url(error.to_string()))?;
        let (scheme @ ("nats" | "tls"), Some(host)) = (url.scheme(), url.host_str()) else {
            return Err(Error::Url("it does not start with nats:// and a host".to_owned()));
        };
        if url.path().len() > 1 || url.query().is_some() || url.fragment().is_some() {
            return Err(Error::Url("it goes on after the port; percent-encode the password".to_owned()));
        }
        match (url.username(), url.password()) {
            ("", None) => {}
            (token, None) => credentials = Credentials::Token(decode(token)),
            (user, Some(password)) => {
                credentials = Credentials::Password { user: decode(user), password: decode(password) }
            }
        }
        let address = format!("{scheme}://{host}:{}", url.port().unwrap_or(4222));
        servers.push(address.parse().map_err(|error: std::io::Error| Error::Url(error.to_string()))?);
    }
    Ok((servers, credentials))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_decoded_and_leave_the_addresses() {
        let (servers, credentials) = split_credentials("tls://weir:p%40ss@[::1]:4223, tls://b\n").unwrap();

        assert_eq!(credentials, Credentials::Password { user: "weir".into(), password: "p@ss".into() });
        assert_eq!(
            servers.iter().map(ServerAddr::as_url_str).collect::<Vec<_>>(),
            ["tls://[::1]:4223", "tls://b:4222"]
        );
        assert_eq!(split_credentials("nats://s3cret@a").unwrap().1, Credentials::Token("s3cret".into()));
    }

    #[test]
    fn a_bad_url_is_not_repeated_in_its_error() {
        for url in ["nats://weir:hunter2@", "weir:hunter2@host", "nats://weir:1/hunter2@host", "http://a:hunter2@b"] {
            let message = split_credentials(url).unwrap_err().to_string();
            assert!(message.starts_with("the NATS URL is not valid") && !message.contains("hunter2"), "{message}");
        }
    }
}
