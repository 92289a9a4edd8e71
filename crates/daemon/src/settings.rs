use clap::Args;
use weir_core::AttributePolicy;
use weir_flags::{LogFlags, PolicyFlags};

#[derive(Args)]
pub struct Settings {
    #[command(flatten)]
    policy: PolicyFlags,

    #[command(flatten)]
    log: LogFlags,
}

impl Settings {
    pub fn policy(&self) -> AttributePolicy {
        self.policy.get()
    }

    pub fn start_log(&self) {
        self.log.start(std::io::stderr);
    }
}
