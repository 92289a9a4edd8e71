//! `weir customer`: why someone is limited.

use anyhow::bail;
use clap::Args;
use weir_api::admin::{AdminClient, CustomerDetail, CustomerQuery, CustomerRule, Denial, Subject};

use super::{Control, overrides, when};
use crate::output::{Output, Page, Report, or_dash, rule_label};

/// Show a customer's limits, what is left of them, overrides and latest denials
#[derive(Args)]
#[command(after_help = "Example:\n  weir customer acme --url https://weir.example.com")]
pub struct Customer {
    /// A customer, user, address or API key
    query: String,

    /// The attribute that has this value [default: whichever has been seen with it]
    #[arg(long, value_name = "NAME")]
    attribute: Option<String>,

    #[command(flatten)]
    pub output: Output,

    #[command(flatten)]
    control: Control,
}

impl Customer {
    pub async fn run(&self) -> anyhow::Result<Report> {
        let client = self.control.client()?;
        let Subject { attribute, value } = self.find(&client).await?;
        let detail = client.customer(&CustomerQuery { attribute: Some(attribute), value, range: None }).await?;
        Ok(describe(&detail).report(&detail))
    }

    /// The search comes first, since it turns an API key into its digest and keeps it out of every URL.
    async fn find(&self, client: &AdminClient) -> anyhow::Result<Subject> {
        let query = self.query.trim();
        let found = client.search_customers(query).await?;
        if let Some(attribute) = &self.attribute {
            let secret = found.as_secret.into_iter().find(|subject| subject.attribute == *attribute);
            return Ok(secret.unwrap_or_else(|| Subject { attribute: attribute.clone(), value: query.to_owned() }));
        }
        let subjects: Vec<_> = found.items.into_iter().map(|item| item.subject).collect();
        let is_exact = |subject: &&Subject| subject.value == query || found.as_secret.contains(subject);
        match (subjects.iter().find(is_exact), &subjects[..]) {
            (Some(subject), _) | (None, [subject]) => Ok(subject.clone()),
            (None, []) => bail!("no traffic or override is known for that; check the spelling, or give --attribute"),
            (None, several) => {
                bail!("several match; name one of {}", several.iter().map(label).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

pub(super) fn label(Subject { attribute, value }: &Subject) -> String {
    format!("{attribute}={value}")
}

fn describe(detail: &CustomerDetail) -> Page {
    let mut page = Page::default();
    page.line(label(&detail.subject));
    page.line(format!("Customer   {}", or_dash(detail.customer.as_ref())));
    page.line(format!("Plan       {}", or_dash(detail.plan.as_ref())));
    page.line(format!("Last seen  {}", when(detail.last_seen_at)));
    detail.live_error.iter().for_each(|error| _ = page.line(format!("What is left is not known: {error}")));
    page.table(["RULE", "MODE", "LIMIT", "LEFT", "ALLOWED 1H", "DENIED 1H", "FROM"], detail.rules.iter().map(rule_row));
    overrides::table(&mut page, &detail.overrides);
    page.table(["DENIED AT", "RULE", "TIMES", "WHY"], detail.denials.iter().map(denial_row));
    page
}

fn rule_row(rule: &CustomerRule) -> [String; 7] {
    [
        rule_label(&rule.domain, &rule.rule),
        rule.mode.to_string(),
        rule.limit.text.clone(),
        or_dash(rule.counters.first().and_then(|emptiest| emptiest.remaining)),
        rule.totals.allowed.to_string(),
        rule.totals.denied.to_string(),
        rule.limit.origin.clone(),
    ]
}

fn denial_row(denial: &Denial) -> [String; 4] {
    let rule = rule_label(&denial.domain, &denial.rule);
    [when(Some(denial.at)), rule, denial.count.to_string(), denial.explanation.clone()]
}
