use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{Parser, Subcommand};

/// Reconciles RateLimitRules and CustomerOverrides into Postgres, and reports their status
#[derive(Parser)]
#[command(name = "weir-operator", version, subcommand_negates_reqs = true)]
pub struct Config {
    #[command(subcommand)]
    pub command: Option<Command>,

    /// Such as postgres://weir:password@host:5432/weir
    #[arg(long, env = "WEIR_POSTGRES", value_name = "URL", hide_env_values = true, required = true)]
    pub postgres: Option<String>,

    /// This cluster's name among those that share one Postgres
    #[arg(long, env = "WEIR_CLUSTER", value_name = "NAME", default_value = "default")]
    pub cluster: String,

    /// Weir's own namespace [default: the pod's, or the kubeconfig's]
    #[arg(long, env = "WEIR_NAMESPACE", value_name = "NAME")]
    pub namespace: Option<String>,

    /// Who else may write to a domain, such as edge=platform,edge=sre. The namespace * means all
    #[arg(long, env = "WEIR_GRANTS", value_name = "DOMAIN=NAMESPACE", value_delimiter = ',')]
    pub grants: Vec<String>,

    /// The Lease that elects the leader
    #[arg(long, env = "WEIR_LEASE", value_name = "NAME", default_value = "weir-operator")]
    pub lease: String,

    /// This replica's name in the Lease, which it takes back at once after a crash. No two that run may share one
    /// [default: a random name]
    #[arg(long, env = "WEIR_IDENTITY", value_name = "NAME")]
    pub identity: Option<String>,

    /// Where to serve probes and metrics
    #[arg(long, env = "WEIR_LISTEN", value_name = "ADDRESS", default_value = "127.0.0.1:8091")]
    pub listen: SocketAddr,

    #[command(flatten)]
    pub settings: weir_daemon::Settings,
}

#[derive(Subcommand)]
pub enum Command {
    /// Write the custom resource definitions into a folder
    Crds { folder: PathBuf },
    /// Create a Secret with a random password under each key, unless it exists
    CreateSecret { name: String, keys: Vec<String> },
    /// Let another cluster take over a cluster's name, and with it its rules and overrides
    ReleaseCluster {
        name: String,
        /// Remove its rules and overrides instead, because no cluster replaces it
        #[arg(long)]
        remove: bool,
    },
}
