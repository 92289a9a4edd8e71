//! `weir override`: grant, list and revoke.

use std::time::{Duration, Instant};

use clap::{ArgGroup, Args, Subcommand, ValueEnum};
use jiff::Timestamp;
use serde_json::json;
use weir_api::admin::{AdminClient, MAX_PAGE, Override, OverrideFilter, OverrideQuery, RevokeOverride, Rollout};
use weir_core::{DEFAULT_DOMAIN, OverrideAction, OverrideSpec, parse_duration};

use super::customer::label;
use super::{Control, when};
use crate::flags;
use crate::output::{Output, Page, Report, WrongUsage, rule_label};

const ROLLOUT_PATIENCE: Duration = Duration::from_secs(30);
const ROLLOUT_POLL: Duration = Duration::from_millis(100);

/// Grant, list and revoke overrides
#[derive(Subcommand)]
#[command(after_help = "Example:\n  weir override create acme --multiplier 10 --for 24h --reason 'Launch day'")]
pub enum OverrideCommand {
    Create(Box<Create>),
    List(List),
    Revoke(Revoke),
}

/// Give one customer a different limit for a time
#[derive(Args)]
#[command(after_help = "Example:\n  weir override create acme --multiplier 10 --for 24h --reason 'Launch day'")]
#[command(group(ArgGroup::new("effect").required(true)), group(ArgGroup::new("end").required(true)))]
pub struct Create {
    /// The value of the customer attribute, or of --attribute
    customer: String,

    /// Scale limit and burst by this
    #[arg(long, group = "effect", value_name = "FACTOR")]
    multiplier: Option<f64>,

    /// Replace the limit of each --rule
    #[arg(long, group = "effect", requires = "rules")]
    limit: Option<i64>,

    /// With --limit: replace a TokenBucket's burst
    #[arg(long, conflicts_with_all = ["multiplier", "exempt", "block"])]
    burst: Option<i64>,

    /// Lift the limits
    #[arg(long, group = "effect")]
    exempt: bool,

    /// Deny every request that the rules match
    #[arg(long, group = "effect")]
    block: bool,

    /// End this long after the start, like 90m, 24h or 7d
    #[arg(long = "for", group = "end", value_name = "DURATION", value_parser = parse_duration)]
    length: Option<Duration>,

    /// End at this time, in RFC 3339
    #[arg(long, group = "end", alias = "expires-at", value_name = "TIME", value_parser = flags::time)]
    until: Option<Timestamp>,

    /// Never end
    #[arg(long, group = "end")]
    permanent: bool,

    /// Start at this time, in RFC 3339 [default: now]
    #[arg(long, value_name = "TIME", value_parser = flags::time)]
    starts_at: Option<Timestamp>,

    /// Why it is granted, for the audit log
    #[arg(long)]
    reason: String,

    /// Change only these rules [default: all overridable rules]
    #[arg(long = "rule", alias = "rules", value_name = "NAME", value_delimiter = ',')]
    rules: Vec<String>,

    /// The attribute that names the customer [default: the installation's]
    #[arg(long, value_name = "NAME")]
    attribute: Option<String>,

    /// The domain of the rules
    #[arg(long, default_value = DEFAULT_DOMAIN)]
    domain: String,

    /// Show the limits before and after, and change nothing
    #[arg(long, conflicts_with = "wait")]
    dry_run: bool,

    #[command(flatten)]
    change: Change,
}

/// List overrides, the newest first
#[derive(Args)]
#[command(after_help = "Example:\n  weir override list --state active --customer acme")]
pub struct List {
    /// Only those in this state
    #[arg(long)]
    state: Option<State>,

    /// Only those whose customer starts with this, or is this API key
    #[arg(long, value_name = "START")]
    customer: Option<String>,

    /// Only those of this domain
    #[arg(long)]
    domain: Option<String>,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    control: Control,
}

#[derive(Clone, Copy, ValueEnum)]
enum State {
    Active,
    Scheduled,
    EndingSoon,
    Expired,
}

/// End an override now
#[derive(Args)]
#[command(after_help = "Example:\n  weir override revoke ID --reason 'The launch is over'")]
pub struct Revoke {
    /// As `weir override list` shows it
    id: String,

    /// Why it is revoked, for the audit log
    #[arg(long)]
    reason: String,

    #[command(flatten)]
    change: Change,
}

#[derive(Args)]
struct Change {
    /// Wait until every limiter has the change, and exit with 1 if that takes over 30 seconds
    #[arg(long)]
    wait: bool,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    control: Control,
}

impl OverrideCommand {
    pub fn output(&self) -> Output {
        match self {
            Self::Create(create) => create.change.output,
            Self::List(list) => list.output,
            Self::Revoke(revoke) => revoke.change.output,
        }
    }

    pub async fn run(&self) -> anyhow::Result<Report> {
        match self {
            Self::Create(create) => create.run().await,
            Self::List(list) => list.run().await,
            Self::Revoke(Revoke { id, reason, change }) => {
                let client = change.control.client()?;
                let revoke = RevokeOverride { version: client.get_override(id).await?.version, reason: reason.clone() };
                change.report(&client, client.revoke_override(id, &revoke).await?).await
            }
        }
    }
}

impl Create {
    async fn run(&self) -> anyhow::Result<Report> {
        let (client, spec) = (self.change.control.client()?, self.spec()?);
        if !self.dry_run {
            return self.change.report(&client, client.create_override(&spec).await?).await;
        }
        let preview = client.preview_override(&spec).await?;
        let mut page = Page::default();
        page.line("Nothing was changed.");
        preview.refusal.iter().for_each(|refusal| _ = page.line(format!("error: {refusal}")));
        preview.findings.iter().for_each(|finding| _ = page.line(format!("warning: {finding}")));
        let rows = preview.rules.iter();
        let rows =
            rows.map(|rule| [rule_label(&rule.domain, &rule.rule), rule.before.text.clone(), rule.after.text.clone()]);
        page.table(["RULE", "BEFORE", "AFTER"], rows);
        Ok(page.report(&preview).finding_if(preview.refusal.is_some()))
    }

    fn spec(&self) -> Result<OverrideSpec, WrongUsage> {
        let start = self.starts_at.unwrap_or_else(Timestamp::now);
        let end = self.length.map(|length| start.checked_add(length)).transpose();
        let end = end.map_err(|_| WrongUsage("--for: is too long; use --permanent".to_owned()))?;
        Ok(OverrideSpec {
            attribute: self.attribute.clone(),
            domain: self.domain.clone(),
            rules: self.rules.clone(),
            multiplier: self.multiplier,
            limit: self.limit,
            burst: self.burst,
            action: self.exempt.then_some(OverrideAction::Exempt).or(self.block.then_some(OverrideAction::Block)),
            starts_at: self.starts_at,
            expires_at: self.until.or(end),
            permanent: self.permanent.then_some(true),
            ..OverrideSpec::new(&self.customer, &self.reason)
        })
    }
}

/// What starts no stored name may be an API key, and goes as its digest.
async fn fit_for_url(client: &AdminClient, start: &str) -> anyhow::Result<String> {
    let found = client.search_customers(start).await?;
    let is_name = found.items.iter().any(|item| !found.as_secret.contains(&item.subject));
    Ok(found.as_secret.into_iter().next().filter(|_| !is_name).map_or(start.to_owned(), |secret| secret.value))
}

impl List {
    async fn run(&self) -> anyhow::Result<Report> {
        let state = self.state.map(|state| match state {
            State::Active => OverrideFilter::Active,
            State::Scheduled => OverrideFilter::Scheduled,
            State::EndingSoon => OverrideFilter::EndingSoon,
            State::Expired => OverrideFilter::Expired,
        });
        let (client, mut items) = (self.control.client()?, Vec::new());
        let customer = match &self.customer {
            Some(start) => Some(fit_for_url(&client, start.trim()).await?),
            None => None,
        };
        let mut query =
            OverrideQuery { state, customer, domain: self.domain.clone(), cursor: None, limit: Some(MAX_PAGE) };
        loop {
            let page = client.overrides(&query).await?;
            items.extend(page.items);
            query.cursor = page.next_cursor;
            if query.cursor.is_none() {
                break;
            }
        }
        let mut page = Page::default();
        table(&mut page, &items);
        if items.is_empty() {
            page.line("No overrides.");
        }
        Ok(page.report(json!({"items": items})))
    }
}

impl Change {
    async fn report(&self, client: &AdminClient, mut changed: Override) -> anyhow::Result<Report> {
        let is_pending = |Rollout { ready, pods, .. }| self.wait && (pods == 0 || ready < pods);
        let deadline = Instant::now() + ROLLOUT_PATIENCE;
        while is_pending(changed.rollout) && Instant::now() < deadline {
            tokio::time::sleep(ROLLOUT_POLL).await;
            // The change is made, so a failed look must not read as its failure.
            changed = client.get_override(&changed.id).await.unwrap_or(changed);
        }
        let mut page = Page::default();
        table(&mut page, std::slice::from_ref(&changed));
        changed.findings.iter().for_each(|finding| _ = page.line(format!("warning: {finding}")));
        if self.wait {
            page.gap().line(format!("{} of {} limiters have the change", changed.rollout.ready, changed.rollout.pods));
        }
        Ok(page.report(&changed).finding_if(is_pending(changed.rollout)))
    }
}

pub(super) fn table(page: &mut Page, overrides: &[Override]) {
    let row = |granted: &Override| {
        let spec = &granted.spec;
        let rules = if spec.rules.is_empty() { "all".to_owned() } else { spec.rules.join(",") };
        [
            granted.id.clone(),
            label(&granted.subject),
            granted.effect.clone(),
            rule_label(&spec.domain, &rules),
            format!("{:?}", granted.state),
            when(spec.expires_at),
            granted.created_by.clone(),
            spec.reason.clone(),
        ]
    };
    page.table(["OVERRIDE", "FOR", "EFFECT", "RULES", "STATE", "ENDS", "BY", "REASON"], overrides.iter().map(row));
}
