//! The real stack with a proxy on every link, and the means to break each part of it.

use std::time::Duration;

use reqwest::RequestBuilder;
use weir_tests::process::Signal;
use weir_tests::{Control, Kubernetes, Limiter, Nats, Operator, Postgres, Process, Proxy, http};

use crate::counters::Counters;
use crate::fault::{Action, Fault, Part};

/// Faults of a limiter strike the first one.
pub struct System {
    pub limiters: Vec<Limiter>,
    operator: Operator,
    control: Control,
    pub counters: Counters,
    nats: Nats,
    pub postgres: Postgres,
    pub kubernetes: Kubernetes,
    links: Vec<Link>,
    client: reqwest::Client,
}

struct Link {
    /// Cutting off any of these cuts the link.
    ends: Vec<Part>,
    proxy: Proxy,
}

impl System {
    pub async fn start(topology: Part, redis_timeout: Duration) -> Self {
        // Postgres then gives back what it frees, so that the soak sees what is in use, not its largest statement.
        let postgres = Postgres::with_environment(&[("MALLOC_MMAP_THRESHOLD_", "65536")]);
        let (kubernetes, postgres, nats, counters) =
            tokio::join!(Kubernetes::start(), postgres, Nats::start(), Counters::start(topology));
        kubernetes.install_crds().await;

        let mut links = Vec::new();
        let mut link = |ends: &[Part], port| {
            links.push(Link { ends: ends.to_vec(), proxy: Proxy::start(port) });
            links[links.len() - 1].proxy.port
        };
        let api_port = link(&[Part::Operator, Part::ApiServer], kubernetes.port);
        let kubeconfig = kubernetes.write_kubeconfig(api_port, &kubernetes.admin_token);
        let [operators_postgres, controls_postgres] =
            [Part::Operator, Part::Control].map(|part| Postgres::url_at(link(&[part, Part::Postgres], postgres.port)));
        let [controls_nats, first_nats, second_nats] =
            [&[Part::Control, Part::Nats][..], &[Part::Limiter, Part::Nats], &[Part::Nats]]
                .map(|ends| Nats::url_at(link(ends, nats.port)));

        let operator = Operator::start(&kubeconfig, &operators_postgres).await;
        let control = Control::start(&controls_postgres, &controls_nats).await;
        let limiter = Limiter::builder()
            .redis(&counters.url())
            .flag("--redis-timeout", format!("{}ms", redis_timeout.as_millis()))
            .flag("--shutdown-delay", "0s");
        let limiters = vec![limiter.clone().nats(&first_nats).start().await, limiter.nats(&second_nats).start().await];
        Self { limiters, operator, control, counters, nats, postgres, kubernetes, links, client: http::client() }
    }

    pub fn admin_request(&self, path: &str) -> RequestBuilder {
        self.client.post(format!("{}{path}", self.control.url)).bearer_auth(&self.control.token)
    }

    pub fn process(&mut self, part: Part) -> &mut Process {
        match part {
            Part::Redis | Part::Sentinel | Part::Cluster => self.counters.victim(),
            Part::Nats => &mut self.nats.process,
            Part::Postgres => &mut self.postgres.process,
            Part::ApiServer => &mut self.kubernetes.api_server,
            Part::Operator => &mut self.operator.process,
            Part::Control => &mut self.control.process,
            Part::Limiter => &mut self.limiters[0].process,
        }
    }

    pub async fn inflict(&mut self, Fault { part, action }: Fault) {
        match action {
            Action::Kill => self.process(part).kill(),
            Action::Freeze => self.process(part).freeze(),
            Action::Cut => self.links_of(part).for_each(Proxy::cut),
            Action::Restart => {
                // On SIGTERM, Postgres would wait for its clients to leave.
                self.process(part).signal(if part == Part::Postgres { Signal::INT } else { Signal::TERM });
                self.process(part).wait_for_exit().await;
            }
        }
    }

    /// Returns once every part is back. None is waited for until all have been mended, as one may need another.
    pub async fn mend(&mut self, faults: &[Fault]) {
        for &Fault { part, action } in faults {
            match action {
                Action::Kill | Action::Restart => self.process(part).respawn(),
                Action::Freeze => self.process(part).thaw(),
                Action::Cut => self.links_of(part).for_each(Proxy::heal),
            }
        }
        for fault in faults.iter().filter(|fault| matches!(fault.action, Action::Kill | Action::Restart)) {
            self.process(fault.part).wait_until_ready().await;
        }
    }

    fn links_of(&self, part: Part) -> impl Iterator<Item = &Proxy> {
        let links = self.links.iter().filter(move |link| link.ends.contains(&part)).map(|link| &link.proxy);
        links.chain(part.holds_counters().then(|| self.counters.victims_link()))
    }
}
