//! The commands that talk to `weir-control`.

mod customer;
mod overrides;
mod status;

use clap::Args;
pub use customer::Customer;
use jiff::Timestamp;
pub use overrides::OverrideCommand;
pub use status::Status;
use weir_api::admin::AdminClient;

use crate::output::{Report, WrongUsage, or_dash};

#[derive(Args)]
#[command(next_help_heading = "Control plane")]
struct Control {
    /// Where weir-control serves its UI
    #[arg(long, env = "WEIR_CONTROL_URL")]
    url: String,

    /// An API token. Prefer the variable, which `ps` does not show
    #[arg(long, env = "WEIR_CONTROL_TOKEN", hide_env_values = true)]
    token: String,
}

impl Control {
    fn client(&self) -> anyhow::Result<AdminClient> {
        Ok(AdminClient::new(&self.url, &self.token).map_err(|error| WrongUsage(format!("--url: {error}")))?)
    }
}

pub fn block_on(command: impl Future<Output = anyhow::Result<Report>>) -> anyhow::Result<Report> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(command)
}

/// To the second.
fn when(time: Option<Timestamp>) -> String {
    or_dash(time.map(|time| format!("{time:.0}")))
}
