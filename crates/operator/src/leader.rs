//! Leader election on a Lease. Times are measured on this replica alone, so clock skew does not matter.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::PostParams;
use kube::{Api, Client};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::RETRY;

/// A standby takes a Lease that has not changed for this long.
const DURATION: Duration = Duration::from_secs(15);
/// A leader stops when it has not renewed for this long, which is before any standby can start.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RENEW: Duration = Duration::from_secs(2);

pub struct Election {
    leases: Api<Lease>,
    name: String,
    identity: String,
    /// The Lease's resource version, and when this replica first saw it.
    observed: Option<(Option<String>, Instant)>,
    renewed: Instant,
}

impl Election {
    pub fn new(client: Client, namespace: &str, name: &str, identity: Option<&str>) -> Self {
        let random = || format!("{}_{:08x}", crate::instance_name(), rand::random::<u32>());
        let identity = identity.map(str::trim).filter(|given| !given.is_empty()).map_or_else(random, str::to_owned);
        let leases = Api::namespaced(client, namespace);
        Self { leases, name: name.to_owned(), identity, observed: None, renewed: Instant::now() }
    }

    /// Keeps `is_leader` true for as long as no other replica can be the leader.
    pub async fn contend(&mut self, is_leader: watch::Sender<bool>) {
        loop {
            while !timeout(RENEW_DEADLINE, self.claim()).await.is_ok_and(|claimed| claimed == Some(true)) {
                sleep(RETRY).await;
            }
            is_leader.send_replace(true);
            self.hold().await;
            is_leader.send_replace(false);
        }
    }

    /// Renews the Lease, and returns once it may be another's.
    async fn hold(&mut self) {
        let mut pause = RENEW;
        loop {
            let deadline = self.renewed + RENEW_DEADLINE;
            let renewing = async {
                sleep(pause).await;
                self.claim().await
            };
            pause = match timeout_at(deadline, renewing).await {
                Ok(Some(true)) => RENEW,
                Ok(None) => RETRY,
                Ok(Some(false)) | Err(_) => return,
            };
        }
    }

    /// Frees the Lease, so that a standby need not wait for it to lapse.
    pub async fn resign(&self) -> kube::Result<()> {
        loop {
            let mut lease = self.leases.get(&self.name).await?;
            if lease.spec.get_or_insert_default().holder_identity.take().as_ref() != Some(&self.identity) {
                return Ok(());
            }
            match self.leases.replace(&self.name, &PostParams::default(), &lease).await {
                // A renewal that was still in flight has landed.
                Err(kube::Error::Api(status)) if status.is_conflict() => {}
                result => return result.map(drop),
            }
        }
    }

    /// Whether this replica now holds the Lease. `None` when that is not known.
    async fn claim(&mut self) -> Option<bool> {
        match self.try_claim().await {
            Ok(claimed) => Some(claimed),
            Err(kube::Error::Api(status)) if status.code == 409 => None,
            Err(error) => {
                tracing::warn!(%error, lease = self.name, "cannot reach the Lease");
                None
            }
        }
    }

    async fn try_claim(&mut self) -> kube::Result<bool> {
        let began = Instant::now();
        let mut lease = self.leases.get_opt(&self.name).await?.unwrap_or_default();
        let version = lease.metadata.resource_version.clone();
        let unchanged_since = match &self.observed {
            Some((seen, since)) if *seen == version => *since,
            _ => self.observed.insert((version.clone(), Instant::now())).1,
        };
        let now = Some(MicroTime(Timestamp::now()));
        let spec = lease.spec.get_or_insert_default();
        let holder = spec.holder_identity.replace(self.identity.clone()).unwrap_or_default();
        if holder != self.identity {
            if !holder.is_empty() && unchanged_since.elapsed() < DURATION {
                return Ok(false);
            }
            spec.acquire_time = now.clone();
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        spec.renew_time = now;
        spec.lease_duration_seconds = Some(DURATION.as_secs() as i32);
        lease.metadata.name = Some(self.name.clone());
        match version {
            Some(_) => self.leases.replace(&self.name, &PostParams::default(), &lease).await?,
            None => self.leases.create(&PostParams::default(), &lease).await?,
        };
        self.renewed = began;
        Ok(true)
    }
}
