//! Everything that takes a rule from `kubectl` to NATS.

use crate::{Control, Kubernetes, Nats, Operator, Postgres};

pub struct Plane {
    pub operator: Operator,
    pub control: Control,
    pub nats: Nats,
    pub postgres: Postgres,
    pub kubernetes: Kubernetes,
}

impl Plane {
    pub async fn start() -> Self {
        Self::around(Kubernetes::start().await, &[], &[]).await
    }

    /// Installs the definitions in this cluster, and starts the rest with more flags.
    pub async fn around(kubernetes: Kubernetes, operator_flags: &[&str], control_flags: &[&str]) -> Self {
        let (postgres, nats, ()) = tokio::join!(Postgres::start(), Nats::start(), kubernetes.install_crds());
        let (postgres_url, nats_url) = (postgres.url(), nats.url());
        // In turn: building the second binary blocks, and would use up the first one's deadline.
        let control = Control::with_flags(&postgres_url, &nats_url, control_flags).await;
        let operator = Operator::with_flags(&kubernetes.kubeconfig, &postgres_url, operator_flags).await;
        Self { operator, control, nats, postgres, kubernetes }
    }
}
