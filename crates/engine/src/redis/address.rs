//! Where Redis is and how to sign in, from one URL.

use std::fmt;
use std::str::FromStr;

use percent_encoding::percent_decode_str;
use redis::io::tcp::TcpSettings;
use redis::{
    Client, ClientTlsConfig, ConnectionAddr, IntoConnectionInfo, RedisConnectionInfo, RedisResult, TlsCertificates,
};
use url::{Host, Url};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Endpoint {
    pub host: String,
    pub port: u16,
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

#[derive(Clone)]
pub(super) enum Topology {
    Standalone,
    Cluster,
    Sentinel { primary_name: String, login: RedisConnectionInfo },
}

/// A parsed `redis://`, `redis+cluster://` or `redis+sentinel://` URL, each also with `rediss` for TLS.
#[derive(Clone)]
pub struct RedisUrl {
    pub(super) topology: Topology,
    pub(super) seeds: Vec<Endpoint>,
    pub(super) login: RedisConnectionInfo,
    tls: Option<TlsCertificates>,
}

impl RedisUrl {
    pub(super) fn client(&self, endpoint: &Endpoint, login: &RedisConnectionInfo) -> RedisResult<Client> {
        let Endpoint { host, port } = endpoint.clone();
        let address = match self.tls {
            Some(_) => ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None },
            None => ConnectionAddr::Tcp(host, port),
        };
        let info = address
            .into_connection_info()?
            .set_redis_settings(login.clone().set_skip_set_lib_name())
            .set_tcp_settings(TcpSettings::default().set_nodelay(true));
        match &self.tls {
            Some(certificates) => Client::build_with_tls(info, certificates.clone()),
            None => Client::open(info),
        }
    }
}

/// No message repeats the URL, which may hold a password.
impl FromStr for RedisUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const SCHEMES: &str = "start it with redis://, redis+cluster:// or redis+sentinel:// (rediss for TLS)";
        let (scheme, rest) = text.trim().split_once("://").ok_or(format!("the Redis URL has no scheme; {SCHEMES}"))?;
        let (transport, kind) = scheme.split_once('+').unwrap_or((scheme, ""));
        if !matches!((transport, kind), ("redis" | "rediss", "" | "cluster" | "sentinel")) {
            return Err(format!("the Redis URL has an unknown scheme; {SCHEMES}"));
        }
        // A URL has one host, so the list is taken apart first.
        let (authority, tail) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let (credentials, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
        let urls = hosts.split(',').map(|host| Url::parse(&format!("redis://{credentials}{host}{tail}")));
        let urls = urls.collect::<Result<Vec<_>, _>>().map_err(|error| {
            format!("the Redis URL is malformed ({error}); write host:port, and percent-encode the password")
        })?;
        if urls.len() > 1 && kind.is_empty() {
            return Err(
                "the Redis URL has several hosts; name one, or use redis+cluster:// or redis+sentinel://".into()
            );
        }
        let default_port = if kind == "sentinel" { 26379 } else { 6379 };
        let seeds = urls.iter().map(|url| endpoint(url, default_port)).collect::<Result<_, _>>()?;

        let url = &urls[0];
        let mut options = Options(url.query_pairs().into_owned().collect());
        let mut path = url.path().split('/').filter(|segment| !segment.is_empty());
        let topology = match kind {
            "cluster" => Topology::Cluster,
            "sentinel" => Topology::Sentinel {
                primary_name: decode(path.next().ok_or("the Redis URL names no primary; end it with /<name>")?),
                login: login(options.take("sentinel_username"), options.take("sentinel_password")),
            },
            _ => Topology::Standalone,
        };
        let database = match (path.next().map_or(Ok(0), str::parse), path.next()) {
            (Ok(database @ 0), None) => database,
            (Ok(database @ 1..), None) if kind != "cluster" => database,
            _ => {
                return Err("the Redis URL's path is not a database; give a number (0 on Cluster), or remove it".into());
            }
        };
        let login = login(Some(decode(url.username())), url.password().map(decode)).set_db(database);
        let tls = (transport == "rediss").then(|| certificates(&mut options)).transpose()?;
        if let Some((name, _)) = options.0.first() {
            let known = "rediss takes ca, cert and key, and Sentinel takes sentinel_username and sentinel_password";
            return Err(format!("the Redis URL's option {name:?} does not apply; {known}"));
        }
        let parsed = Self { topology, seeds, login, tls };
        parsed
            .client(&parsed.seeds[0], &parsed.login)
            .map_err(|error| format!("the Redis URL is unusable: {error}"))?;
        Ok(parsed)
    }
}

impl fmt::Debug for RedisUrl {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_list().entries(self.seeds.iter().map(Endpoint::to_string)).finish()
    }
}

struct Options(Vec<(String, String)>);

impl Options {
    fn take(&mut self, name: &str) -> Option<String> {
        Some(self.0.remove(self.0.iter().position(|(other, _)| other == name)?).1)
    }

    fn take_file(&mut self, name: &str) -> Result<Option<Vec<u8>>, String> {
        let read =
            |path| std::fs::read(&path).map_err(|error| format!("the Redis URL's {name} file {path:?}: {error}"));
        self.take(name).map(read).transpose()
    }
}

fn endpoint(url: &Url, default_port: u16) -> Result<Endpoint, String> {
    let host = match url.host().ok_or("the Redis URL has no host; write it like redis://127.0.0.1:6379")? {
        Host::Ipv6(address) => address.to_string(),
        host => host.to_string(),
    };
    Ok(Endpoint { host, port: url.port().unwrap_or(default_port) })
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn login(username: Option<String>, password: Option<String>) -> RedisConnectionInfo {
    let mut login = RedisConnectionInfo::default();
    if let Some(username) = username.filter(|username| !username.is_empty()) {
        login = login.set_username(username);
    }
    password.into_iter().fold(login, RedisConnectionInfo::set_password)
}

fn certificates(options: &mut Options) -> Result<TlsCertificates, String> {
    // The redis crate picks no provider itself. This fails only if the process already has one.
    #[expect(deprecated, reason = "ring is the one provider that Weir links")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let client_tls = match (options.take_file("cert")?, options.take_file("key")?) {
        (Some(client_cert), Some(client_key)) => Some(ClientTlsConfig { client_cert, client_key }),
        (None, None) => None,
        _ => return Err("the Redis URL has only one of cert and key; give both".into()),
    };
    Ok(TlsCertificates { client_tls, root_cert: options.take_file("ca")? })
}
