//! `weir replay`: access logs through the rules, on the logs' own clock.

mod feed;
mod log;
mod progress;
mod report;
mod tally;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clap::Args;
use ipnet::IpNet;
use weir_core::{Attributes, Check, DEFAULT_DOMAIN, Decision, ROUTE, RuleSet, parse_range};
use weir_engine::MemoryStore;

use self::feed::Feed;
use self::log::{Request, Schema};
use self::tally::{Difference, Tally};
use crate::flags::{self, Policy};
use crate::output::{Output, Report, WrongUsage};

/// Run access logs through the rules, and report who would have been limited
#[derive(Args)]
#[command(after_help = "Examples:\n  weir replay --rules examples/rules.yaml examples/access.log\n  \
    weir replay --rules rules/ --compare new-rules/ --attribute api_key=user --set plan=free access.log*")]
pub struct Replay {
    /// Logs in nginx's or Apache's combined format, Envoy's default or JSON lines; plain or gzip; - for standard input
    #[arg(value_name = "LOG", required = true)]
    logs: Vec<PathBuf>,

    /// A rule file, or a folder of them
    #[arg(long, env = "WEIR_RULES", value_name = "PATH")]
    rules: PathBuf,

    /// Report what these rules would decide otherwise, and exit with 1 if there is any difference
    #[arg(long, value_name = "PATH")]
    compare: Option<PathBuf>,

    /// Take an attribute from a field of the log, like api_key=user. `time=FIELD` names the time in JSON
    #[arg(long = "attribute", value_name = "NAME=FIELD", value_parser = flags::pair)]
    attributes: Vec<(String, String)>,

    /// Give this attribute to each request that lacks it, like plan=free
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = flags::pair)]
    defaults: Vec<(String, String)>,

    /// One domain, or several with commas between them
    #[arg(long, default_value = DEFAULT_DOMAIN)]
    domain: String,

    /// Proxies that are skipped from the right of X-Forwarded-For to find client_ip
    #[arg(long, env = "WEIR_TRUSTED_PROXIES", value_name = "CIDR", value_delimiter = ',', value_parser = parse_range)]
    trusted_proxies: Vec<IpNet>,

    /// How many callers to list
    #[arg(long, value_name = "COUNT", default_value_t = 10)]
    top: usize,

    /// The most counters that are live at once, for each rule set
    #[arg(long, value_name = "COUNT", default_value_t = 10_000_000)]
    #[arg(value_parser = clap::value_parser!(u32).range(1000..))]
    max_counters: u32,

    /// Exit with 1 if a request was denied or a line could not be read
    #[arg(long)]
    strict: bool,

    #[command(flatten)]
    pub output: Output,

    #[command(flatten)]
    policy: Policy,
}

/// One rule set, with its counters and what it has decided.
struct Side {
    set: RuleSet,
    store: MemoryStore,
    tally: Tally,
}

impl Replay {
    pub fn run(&self) -> anyhow::Result<Report> {
        let mut before = self.side(&self.rules)?;
        let mut after = self.compare.as_deref().map(|path| self.side(path)).transpose()?;
        let sets = || std::iter::once(&before).chain(&after).map(|side| &side.set);
        let wanted = sets().flat_map(|set| self.attributes_used_by(set)).collect();
        let schema = Schema::new(&wanted, &self.attributes, self.trusted_proxies.clone());
        let defaults = self.policy.attributes(self.defaults.iter().map(|(name, value)| (name, value)));

        let (mut difference, mut seen) = (Difference::new(self.policy.get()), BTreeSet::new());
        let mut summary = Feed::open(&self.logs, &schema)?.drain(|request: &Request| {
            let mut attributes = defaults.borrowed();
            schema.attributes(request).for_each(|(name, value)| attributes.insert(name, value));
            if seen.len() < wanted.len() {
                let route_has_method = attributes.get(ROUTE).is_some_and(|route| !route.value().starts_with(b"/"));
                seen.extend(
                    wanted
                        .iter()
                        .filter(|name| attributes.get(name).is_some() || *name == "method" && route_has_method),
                );
            }
            // As at a gateway: no end of the request is reported, and a cost that is no number denies.
            let check =
                Check { reports_end: false, from_gateway: true, ..Check::new(attributes).in_domains(&self.domain) };
            let first = before.decide(&check, request)?;
            if let Some(after) = &mut after {
                difference.add(&first, &after.decide(&check, request)?, &check, request.time);
            }
            Ok(())
        })?;

        if std::iter::once(&before).chain(&after).any(|side| side.store.evictions() > 0) {
            summary.errors.push("live counters were forgotten, so too little was denied; raise --max-counters".into());
        }
        let absent = wanted.iter().filter(|name| !seen.contains(name)).map(String::as_str).collect();
        let after = after.as_ref().map(|after| (&after.tally, &difference));
        Ok(report::Replayed { summary, absent, before: &before.tally, after, top: self.top }.report(self.strict))
    }

    fn side(&self, path: &Path) -> anyhow::Result<Side> {
        let set = self.policy.load(path)?;
        let rules = set.explain(&self.domain, &Attributes::default(), jiff::Timestamp::UNIX_EPOCH);
        let rules = rules.map_err(|error| WrongUsage(format!("--{error}")))?;
        if let Some(other) = set.rules().map(|rule| rule.domain()).min().filter(|_| rules.is_empty()) {
            let path = path.display();
            return Err(
                WrongUsage(format!("--domain: {path} has no rule in {}; try --domain {other}", self.domain)).into()
            );
        }
        let tally = Tally::new(rules.into_iter().map(|explained| explained.rule), self.policy.get());
        Ok(Side { set, store: MemoryStore::new(self.max_counters as usize), tally })
    }

    /// Only these are taken from each line.
    fn attributes_used_by(&self, set: &RuleSet) -> BTreeSet<String> {
        let is_replayed = |domain: &str| self.domain.split(',').any(|named| named.trim() == domain);
        let mut names = BTreeSet::new();
        for rule in set.rules().filter(|rule| is_replayed(rule.domain())) {
            let spec = rule.spec();
            names.extend(spec.matches.keys().chain(rule.key_attributes()).cloned());
            names.extend(spec.match_expressions.iter().map(|condition| condition.key.clone()));
            names.extend(spec.cost_from.iter().chain(&spec.reset_day_from).cloned());
            names.extend((!spec.costs.is_empty()).then(|| ROUTE.to_owned()));
            // So that a log with no method gets a warning.
            let lists = spec.match_expressions.iter().filter(|condition| condition.key == ROUTE);
            let mut routes = lists.flat_map(|condition| &condition.values).chain(spec.matches.get(ROUTE));
            names.extend(routes.any(|route| route.starts_with(char::is_alphabetic)).then(|| "method".to_owned()));
        }
        let overrides = set.overrides().filter(|granted| is_replayed(&granted.spec().domain));
        names.extend(overrides.map(|granted| granted.attribute().to_owned()));
        names
    }
}

impl Side {
    fn decide(&mut self, check: &Check, request: &Request) -> anyhow::Result<Decision> {
        let decision = self.store.decide(&self.set, check, request.time)?;
        self.tally.add(&decision, check, request.time);
        Ok(decision)
    }
}
