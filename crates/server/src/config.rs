//! The flags of `weir serve`.

use std::net::SocketAddr;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, Args};
use http::HeaderName;
use ipnet::IpNet;
use weir_core::{HeaderStyles, parse_range};
use weir_engine::EngineConfig;
use weir_flags::PolicyFlags;

// No `Debug`: the addresses may hold passwords.
#[derive(Args, Clone)]
#[command(group(ArgGroup::new("source").required(true)))]
pub struct Config {
    /// A rule file or a folder of them, reloaded on change
    #[arg(long, env = "WEIR_RULES", value_name = "PATH", group = "source")]
    pub rules: Option<PathBuf>,

    /// Take rules from the control plane, through this NATS server. Needs --redis
    #[arg(long, env = "WEIR_NATS", value_name = "URL", group = "source", requires = "redis", hide_env_values = true)]
    pub nats: Option<String>,

    /// PEM authorities that vouch for NATS, in place of the system's
    #[arg(long, env = "WEIR_NATS_CA", value_name = "FILE")]
    pub nats_ca: Option<PathBuf>,

    /// redis://, rediss://, redis+cluster://, redis+sentinel://, or none [default: counters in memory]
    #[arg(long, env = "WEIR_REDIS", value_name = "URL", hide_env_values = true)]
    pub redis: Option<String>,

    /// How long a check waits for Redis before each rule's failMode decides
    #[arg(long, env = "WEIR_REDIS_TIMEOUT", value_name = "DURATION", default_value = "15ms", value_parser = period)]
    pub redis_timeout: Duration,

    /// The most counters in memory, at about 150 bytes each. They also stand in for Redis while it is down
    #[arg(long, env = "WEIR_MAX_COUNTERS", value_name = "COUNT", default_value_t = EngineConfig::default().max_counters)]
    pub max_counters: usize,

    /// Where to serve the JSON API and forward auth. [::] listens on IPv4 and IPv6
    #[arg(long, env = "WEIR_HTTP", value_name = "ADDRESS", default_value = "127.0.0.1:8080", value_parser = address)]
    pub http: SocketAddr,

    /// Where to serve Envoy
    #[arg(long, env = "WEIR_GRPC", value_name = "ADDRESS", default_value = "127.0.0.1:8081", value_parser = address)]
    pub grpc: SocketAddr,

    /// Also serve /healthz, /readyz and /metrics here, with no TLS and no token
    #[arg(long, env = "WEIR_PROBES", value_name = "ADDRESS", value_parser = address)]
    pub probes: Option<SocketAddr>,

    /// [default: the CPU quota]
    #[arg(long, env = "WEIR_THREADS")]
    pub threads: Option<NonZeroUsize>,

    /// What the control plane calls this limiter [default: $HOSTNAME, or weir-<pid>]
    #[arg(long, env = "WEIR_NAME")]
    pub name: Option<String>,

    /// Where this limiter runs, for rules with `regions`. Also the attribute `region`, unless the caller sends one
    #[arg(long, env = "WEIR_REGION", value_parser = region)]
    pub region: Option<String>,

    /// The Redis of a region that is some rule's home. Repeat it, or put spaces between several
    #[arg(long, env = "WEIR_REGION_REDIS", value_name = "REGION=URL", requires = "redis", hide_env_values = true)]
    pub region_redis: Vec<String>,

    /// How long a check waits for another region's Redis
    #[arg(long, env = "WEIR_REGION_TIMEOUT", value_name = "DURATION", default_value = "300ms", value_parser = period)]
    pub region_timeout: Duration,

    /// Any of ratelimit, x-ratelimit and ietf, or none
    #[arg(long, env = "WEIR_HEADERS", value_name = "STYLES", default_value = "ratelimit")]
    pub headers: HeaderStyles,

    /// Where forward auth and ext_authz find an attribute. Repeatable [always: api_key=X-API-Key, unless named]
    #[arg(long, env = "WEIR_ATTRIBUTE", value_name = "NAME=HEADER", value_delimiter = ',', value_parser = attribute)]
    pub attribute: Vec<(String, HeaderName)>,

    /// Proxies in front of the gateway, skipped from the right of X-Forwarded-For to find client_ip
    #[arg(long, env = "WEIR_TRUSTED_PROXIES", value_name = "CIDR", value_delimiter = ',', value_parser = parse_range)]
    pub trusted_proxies: Vec<IpNet>,

    #[command(flatten)]
    pub policy: PolicyFlags,

    /// The values of `plan` that pay
    #[arg(long, env = "WEIR_PAID_PLANS", value_name = "PLANS", value_delimiter = ',', value_parser = word)]
    pub paid_plans: Vec<String>,

    /// With --nats: how often usage is sent, and so the most that a killed limiter loses
    #[arg(long, env = "WEIR_USAGE_INTERVAL", value_name = "DURATION", default_value = "5s", value_parser = period)]
    pub usage_interval: Duration,

    #[command(flatten)]
    pub security: Security,

    #[command(flatten)]
    pub connections: Connections,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Security")]
pub struct Security {
    /// A PEM certificate chain for --http and --grpc, reloaded when it is renewed
    #[arg(long, env = "WEIR_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,

    /// The certificate's PEM key
    #[arg(long, env = "WEIR_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,

    /// Admit only clients with a certificate from these authorities
    #[arg(long, env = "WEIR_TLS_CLIENT_CA", value_name = "FILE", requires = "tls_cert")]
    pub tls_client_ca: Option<PathBuf>,

    /// Require `Authorization: Bearer` with this token. List two while you replace one
    #[arg(long, env = "WEIR_TOKEN", value_delimiter = ',', value_parser = word, hide_env_values = true)]
    pub token: Vec<String>,
}

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Connections")]
pub struct Connections {
    /// For each port. Further connections wait in the kernel's queue
    #[arg(long, env = "WEIR_MAX_CONNECTIONS", value_name = "COUNT", default_value = "10000")]
    pub max_connections: NonZeroU32,

    /// After this, give or take 20%, a connection is asked to reconnect, so that callers spread over new pods
    #[arg(long, env = "WEIR_MAX_CONNECTION_AGE", value_name = "DURATION", default_value = "5m", value_parser = period)]
    pub max_connection_age: Duration,

    /// A connection with no request for this long is closed
    #[arg(long, env = "WEIR_IDLE_TIMEOUT", value_name = "DURATION", default_value = "2m", value_parser = period)]
    pub idle_timeout: Duration,

    /// How long to go on serving, unready, after SIGTERM
    #[arg(long, env = "WEIR_SHUTDOWN_DELAY", value_name = "DURATION", default_value = "5s", value_parser = duration)]
    pub shutdown_delay: Duration,

    /// How long to wait for checks in flight after that
    #[arg(long, env = "WEIR_SHUTDOWN_TIMEOUT", value_name = "DURATION", default_value = "20s", value_parser = duration)]
    pub shutdown_timeout: Duration,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    const YEAR: Duration = Duration::from_secs(365 * 86_400);
    weir_core::parse_duration(text.trim())
        .ok()
        .filter(|duration| *duration <= YEAR)
        .ok_or("give a number and a unit, like 15ms, 90s or 1h30m, of at most a year")
}

fn period(text: &str) -> Result<Duration, &'static str> {
    Some(duration(text)?).filter(|period| !period.is_zero()).ok_or("it must be above zero")
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.trim().parse().map_err(|_| "give an IP address and a port, like 127.0.0.1:8080 or [::]:8080")
}

fn region(text: &str) -> Result<String, &'static str> {
    let name = text.trim();
    let is_name = name.is_empty() || weir_core::is_name(name);
    is_name.then(|| name.to_owned()).ok_or("use letters, digits, '-', '_' and '.', like eu-west-1")
}

fn attribute(text: &str) -> Result<(String, HeaderName), &'static str> {
    text.split_once('=')
        .and_then(|(name, header)| Some((name.trim().to_owned(), header.trim().parse().ok()?)))
        .filter(|(name, _)| !name.is_empty())
        .ok_or("give an attribute and the header that holds it, like customer=X-Customer")
}

/// A Secret made from a file ends in a newline, and people put a space after a comma.
fn word(text: &str) -> Result<String, std::convert::Infallible> {
    Ok(text.trim().to_owned())
}
