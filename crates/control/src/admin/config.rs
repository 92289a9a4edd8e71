//! The flags of the admin API.

use clap::Args;
use url::Url;

const SHORTEST_ADMIN_TOKEN: usize = 16;

// No `Debug`: it holds secrets.
#[derive(Args, Clone)]
#[command(next_help_heading = "Admin UI and API")]
pub struct AdminConfig {
    /// The first admin token, of at least 16 characters. A new value revokes the old one
    #[arg(long, env = "WEIR_ADMIN_TOKEN", value_name = "TOKEN", value_parser = word, hide_env_values = true)]
    pub admin_token: Option<String>,

    /// Where browsers reach the UI, such as https://weir.example.com
    #[arg(long, env = "WEIR_PUBLIC_URL", value_name = "URL", value_parser = origin)]
    pub public_url: Option<Url>,

    /// How long a sign-in lasts
    #[arg(long, env = "WEIR_SESSION_HOURS", default_value_t = 12, value_parser = clap::value_parser!(u16).range(1..))]
    pub session_hours: u16,

    /// The largest multiple of a limit that the support role may grant
    #[arg(long, env = "WEIR_SUPPORT_MAX_MULTIPLIER", default_value_t = 10.0, value_parser = multiplier)]
    pub support_max_multiplier: f64,

    /// How far ahead a grant by the support role may end
    #[arg(long, env = "WEIR_SUPPORT_MAX_DAYS", default_value_t = 30)]
    pub support_max_days: u16,

    /// The values of `plan` that pay
    #[arg(long, env = "WEIR_PAID_PLANS", value_name = "PLANS", value_delimiter = ',', value_parser = word)]
    pub paid_plans: Vec<String>,

    /// The most customers with usage of their own, and as many again on paid plans. The rest share one row
    #[arg(long, env = "WEIR_MAX_CUSTOMERS", default_value_t = 100_000)]
    pub max_customers: u32,

    /// How long usage by the hour is kept
    #[arg(long, env = "WEIR_USAGE_HOURLY_DAYS", default_value_t = 35)]
    #[arg(value_parser = clap::value_parser!(u16).range(7..))]
    pub usage_hourly_days: u16,

    /// How long usage by the day and the month is kept
    #[arg(long, env = "WEIR_USAGE_DAILY_DAYS", default_value_t = 400)]
    #[arg(value_parser = clap::value_parser!(u16).range(31..))]
    pub usage_daily_days: u16,

    /// How long sampled denials are kept
    #[arg(long, env = "WEIR_DENIAL_DAYS", default_value_t = 7, value_parser = clap::value_parser!(u16).range(1..))]
    pub denial_days: u16,

    #[command(flatten)]
    pub oidc: OidcConfig,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Single sign-on")]
pub struct OidcConfig {
    /// The OpenID Connect provider. Register <--public-url>/auth/callback with it
    #[arg(long, env = "WEIR_OIDC_ISSUER", value_name = "URL", value_parser = word)]
    #[arg(requires_all = ["oidc_client_id", "public_url"])]
    pub oidc_issuer: Option<String>,

    #[arg(long, env = "WEIR_OIDC_CLIENT_ID", value_name = "ID", value_parser = word, requires = "oidc_issuer")]
    pub oidc_client_id: Option<String>,

    /// Leave it out for a public client
    #[arg(long, env = "WEIR_OIDC_CLIENT_SECRET", value_name = "SECRET", value_parser = word, hide_env_values = true)]
    pub oidc_client_secret: Option<String>,

    /// Asked for besides `openid`. Some providers send groups only for the scope `groups`
    #[arg(long, env = "WEIR_OIDC_SCOPES", value_name = "SCOPES", value_delimiter = ',', value_parser = word)]
    #[arg(default_value = "email,profile")]
    pub oidc_scopes: Vec<String>,

    /// The claim that lists a person's groups, in the ID token or the user info
    #[arg(long, env = "WEIR_OIDC_GROUPS_CLAIM", value_name = "CLAIM", default_value = "groups", value_parser = word)]
    pub oidc_groups_claim: String,

    #[arg(long, env = "WEIR_OIDC_ADMIN_GROUPS", value_name = "GROUPS", value_delimiter = ',', value_parser = word)]
    pub oidc_admin_groups: Vec<String>,

    #[arg(long, env = "WEIR_OIDC_SUPPORT_GROUPS", value_name = "GROUPS", value_delimiter = ',', value_parser = word)]
    pub oidc_support_groups: Vec<String>,

    /// Someone in none of the three lists cannot sign in
    #[arg(long, env = "WEIR_OIDC_VIEWER_GROUPS", value_name = "GROUPS", value_delimiter = ',', value_parser = word)]
    pub oidc_viewer_groups: Vec<String>,
}

impl AdminConfig {
    /// Not a value parser, since clap would print the value that it refuses.
    pub(super) fn check(&self) -> anyhow::Result<()> {
        anyhow::ensure!(
            self.admin_token.as_ref().is_none_or(|token| token.len() >= SHORTEST_ADMIN_TOKEN),
            "--admin-token is shorter than {SHORTEST_ADMIN_TOKEN} characters; make one with `openssl rand -hex 24`"
        );
        Ok(())
    }

    pub(super) fn pays(&self, plan: Option<&str>) -> bool {
        plan.is_some_and(|plan| self.paid_plans.iter().any(|paid| paid == plan))
    }
}

/// A Secret made from a file ends in a newline, and people put a space after a comma.
fn word(text: &str) -> Result<String, std::convert::Infallible> {
    Ok(text.trim().to_owned())
}

fn origin(text: &str) -> Result<Url, &'static str> {
    Url::parse(text.trim())
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https") && url.path() == "/")
        .ok_or("give a scheme and a host with no path, like https://weir.example.com")
}

fn multiplier(text: &str) -> Result<f64, &'static str> {
    text.trim().parse().ok().filter(|most: &f64| most.is_finite() && *most >= 1.0).ok_or("give a number of at least 1")
}
