//! Weir without Kubernetes: rules go straight into Postgres. For the admin API and usage.

use reqwest::RequestBuilder;
use serde_json::{Value, json};
use weir_api::admin::routes::Route;
use weir_api::admin::{AdminClient, NewToken, Role};
use weir_core::{AttributePolicy, Rule};
use weir_store::{Actor, Draft, Kind, Resource, Store};

use crate::limiter::Answer;
use crate::{Control, Limiter, Nats, Postgres, Redis, eventually};

pub struct Installation {
    /// With the first admin token.
    pub admin: AdminClient,
    pub store: Store,
    pub limiters: Vec<Limiter>,
    pub control: Control,
    pub redis: Redis,
    pub nats: Nats,
    pub postgres: Postgres,
}

/// More flags for each program, as names and values.
#[derive(Clone, Copy, Default)]
pub struct Flags<'a> {
    pub control: &'a [(&'a str, &'a str)],
    pub limiter: &'a [(&'a str, &'a str)],
    pub nats: &'a [(&'a str, &'a str)],
}

impl Installation {
    /// `rules` holds a spec under each name. The plan `pro` pays, and usage is sent ten times a second.
    pub async fn start(rules: Value, limiters: usize, flags: Flags<'_>) -> Self {
        let nats_flags: Vec<_> = flags.nats.iter().flat_map(|&(name, value)| [name, value]).collect();
        let (postgres, nats, redis) = tokio::join!(Postgres::start(), Nats::with_flags(&nats_flags), Redis::start());
        let store = Store::new(&postgres.url()).unwrap();
        store.migrate().await.unwrap();
        put_rules(&store, &rules).await;

        let control_flags =
            flags.control.iter().chain(&[("--paid-plans", "pro")]).flat_map(|&(name, value)| [name, value]);
        let control = Control::with_flags(&postgres.url(), &nats.url(), &control_flags.collect::<Vec<_>>()).await;
        let limiter = Limiter::builder().nats(&nats.url()).redis(&redis.url()).flag("--paid-plans", "pro");
        let limiter = limiter.env("WEIR_USAGE_INTERVAL", "100ms").env("WEIR_SHUTDOWN_DELAY", "0s");
        let limiter = flags.limiter.iter().fold(limiter, |limiter, (name, value)| limiter.flag(name, value));
        let limiters = limiter.start_many(limiters).await;
        let admin = AdminClient::new(&control.url, &control.token).unwrap();
        let installation = Self { admin, store, limiters, control, redis, nats, postgres };
        installation.rolled_out().await;
        installation
    }

    /// Waits until every limiter enforces the newest revision.
    pub async fn rolled_out(&self) {
        let current = async || self.admin.limiters().await.unwrap().pods.iter().filter(|pod| pod.current).count();
        eventually("every limiter has the newest revision", async || current().await == self.limiters.len()).await;
    }

    /// A client with a new token, which is named after its role.
    pub async fn client(&self, role: Role, customer: Option<&str>) -> AdminClient {
        let token = NewToken { name: role.as_str().into(), role, customer: customer.map(Into::into), expires_at: None };
        AdminClient::new(&self.control.url, &self.admin.create_token(&token).await.unwrap().secret).unwrap()
    }

    /// A request with no credential, and `1` for each part of the path.
    pub fn anonymous(&self, route: &Route) -> RequestBuilder {
        let (client, request) = self.admin.request(route, &["1", "1"]).build_split();
        client.request(route.method.clone(), request.unwrap().url().clone())
    }

    /// Makes this check so many times in turn over the limiters, and returns how many were allowed.
    pub async fn allowed(&self, times: usize, attributes: &Value) -> usize {
        let mut allowed = 0;
        for limiter in self.limiters.iter().cycle().take(times) {
            allowed += usize::from(Answer::allowed(&limiter.check(attributes.clone()).await));
        }
        allowed
    }
}

/// An object as the operator would write it.
pub fn from_cluster(kind: Kind, name: &str, spec: &Value) -> Draft {
    let mut draft = Draft::new(kind, &kind.id_of("test", "default", name), name, spec).unwrap();
    draft.resource =
        Some(Resource { cluster: "test".into(), namespace: "default".into(), uid: name.into(), generation: 1 });
    draft
}

pub async fn put(store: &Store, drafts: &[Draft]) {
    let mut change = store.change(Actor::Kubernetes { cluster: "test".into() }).await.unwrap();
    change.put(drafts).await.unwrap();
    change.commit().await.unwrap();
}

/// `rules` holds a spec under each name.
pub async fn put_rules(store: &Store, rules: &Value) {
    let drafts = rules.as_object().unwrap().iter().map(|(name, spec)| {
        let rule = Rule::new(name, serde_json::from_value(spec.clone()).unwrap(), &AttributePolicy::default());
        from_cluster(Kind::Rule, name, &json!(rule.unwrap().spec()))
    });
    put(store, &drafts.collect::<Vec<_>>()).await;
}
