//! `weir explain`: what each rule makes of some attributes.

use std::path::PathBuf;

use clap::Args;
use jiff::Timestamp;
use serde_json::{Value, json};
use weir_core::{Applies, DEFAULT_DOMAIN, Effect, Explanation, Mode, OnMissingKey, Override, Rule};

use crate::flags::{self, Policy};
use crate::output::{Output, Page, Report, WrongUsage, rule_label};

/// Show which rules apply to a request, why the others do not, and the limit in force
#[derive(Args)]
#[command(after_help = "Example:\n  weir explain --rules examples/rules.yaml plan=free api_key=k1 'route=POST /login'")]
pub struct Explain {
    /// A rule file, or a folder of them
    #[arg(long, env = "WEIR_RULES", value_name = "PATH")]
    rules: PathBuf,

    /// The request's attributes
    #[arg(value_name = "NAME=VALUE", value_parser = flags::pair)]
    attributes: Vec<(String, String)>,

    /// One domain, or several with commas between them
    #[arg(long, default_value = DEFAULT_DOMAIN)]
    domain: String,

    /// The time of the request, in RFC 3339 [default: now]
    #[arg(long, value_name = "TIME", value_parser = flags::time)]
    at: Option<Timestamp>,

    #[command(flatten)]
    pub output: Output,

    #[command(flatten)]
    policy: Policy,
}

impl Explain {
    pub fn run(&self) -> anyhow::Result<Report> {
        let set = self.policy.load(&self.rules)?;
        let attributes = self.policy.attributes(self.attributes.iter().map(|(name, value)| (name, value)));
        let explained = set
            .explain(&self.domain, &attributes, self.at.unwrap_or_else(Timestamp::now))
            .map_err(|error| WrongUsage(format!("--{error}")))?;

        let mut page = Page::default();
        for Explanation { rule, result } in &explained {
            result.iter().for_each(|applies| describe(&mut page, rule, applies));
        }
        if explained.iter().all(|explanation| explanation.result.is_err()) {
            page.line("No rule applies, so the request is allowed.");
        }
        if let Some(other) = set.rules().map(|rule| rule.domain()).min().filter(|_| explained.is_empty()) {
            page.line(format!("The domain {} has no rules; try --domain {other}", self.domain));
        }
        let others = explained.iter().filter_map(|Explanation { rule, result }| {
            Some([rule_label(rule.domain(), rule.name()), result.as_ref().err()?.clone()])
        });
        page.table(["DOES NOT APPLY", "BECAUSE"], others);
        Ok(page.report(json!({"rules": explained.iter().map(to_json).collect::<Vec<_>>()})))
    }
}

fn describe(page: &mut Page, rule: &Rule, applies: &Applies) {
    let mode = match applies.mode {
        Mode::Warn => "Warn: over the limit, the request passes with a warning",
        Mode::Shadow => "Shadow: over the limit, the request passes and is only recorded",
        mode => mode.as_str(),
    };
    page.gap().line(format!("{} applies", rule_label(rule.domain(), rule.name())));
    page.line(format!("  Rule      {} ({})", rule.describe(), rule.spec().algorithm));
    page.line(format!("  Mode      {mode}"));
    page.line(format!("  In force  {}", in_force(rule, applies)));
    applies.winning_override.iter().for_each(|winner| _ = page.line(format!("  Override  {}", summary(winner))));
    applies.hidden_overrides.iter().for_each(|loser| _ = page.line(format!("  Hidden    {}", summary(loser))));
}

fn in_force(rule: &Rule, applies: &Applies) -> String {
    match (applies.effect, &applies.missing_key) {
        (Effect::Block, _) => "blocked".to_owned(),
        (Effect::Exempt, _) => "no limit".to_owned(),
        (Effect::Limits(limits), None) => rule.describe_limits(limits),
        (_, Some(key)) if rule.on_missing_key() == OnMissingKey::Deny => format!("denied, since there is no {key}"),
        (Effect::Limits(limits), Some(key)) => {
            format!("{}, shared by all requests with no {key}", rule.describe_limits(limits))
        }
    }
}

fn summary(granted: &Override) -> String {
    let spec = granted.spec();
    let effect = (spec.multiplier.map(|multiplier| format!("×{multiplier}")))
        .or(spec.limit.map(|limit| format!("limit {limit}")))
        .or(spec.action.map(|action| action.to_string()));
    let end = spec.expires_at.map_or("permanently".to_owned(), |end| format!("until {end}"));
    format!("{}: {} {end} ({})", granted.meta().name, effect.unwrap_or_default(), spec.reason)
}

fn to_json(Explanation { rule, result }: &Explanation) -> Value {
    let (domain, name, summary) = (rule.domain(), rule.name(), rule.describe());
    let applies = match result {
        Ok(applies) => applies,
        Err(why) => return json!({"domain": domain, "rule": name, "summary": summary, "applies": false, "reason": why}),
    };
    let (limit, burst) = match applies.effect {
        Effect::Limits(limits) => (Some(limits.limit), Some(limits.burst)),
        Effect::Block => (Some(0), Some(0)),
        Effect::Exempt => (None, None),
    };
    let named = |granted: &Override| json!({"name": granted.meta().name, "spec": granted.spec()});
    json!({
        "domain": domain, "rule": name, "summary": summary, "applies": true,
        "mode": applies.mode, "limit": limit, "burst": burst, "in_force": in_force(rule, applies),
        "missing_key": applies.missing_key,
        "override": applies.winning_override.as_deref().map(named),
        "hidden_overrides": applies.hidden_overrides.iter().map(|hidden| named(hidden)).collect::<Vec<_>>(),
    })
}
