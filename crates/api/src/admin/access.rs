//! Sessions, roles and API tokens.

use jiff::Timestamp;

/// The header in which a browser sends its session's `csrfToken`, on every request but GET.
pub const CSRF_HEADER: &str = "x-csrf-token";

wire! {
    /// Each role may do all that the one before it may. `customer` reads only its own usage and remaining quota.
    #[derive(Copy, Eq, PartialOrd, Ord)]
    pub enum Role {
        Customer,
        Viewer,
        Support,
        Admin,
    }

    pub struct SignInOptions {
        /// Where to send the browser for single sign-on, if it is set up. Add `?next=/path` to come back to a page.
        /// A failed sign-in comes back to `/?signInError=` with `denied`, `noRole`, `expired` or `provider`.
        pub oidc_url: Option<String>,
    }

    /// Who is signed in, and the settings that pages need.
    pub struct Session {
        pub name: String,
        pub role: Role,
        /// Send it as `X-CSRF-Token` on every request but GET. Null with a bearer token, which needs none.
        pub csrf_token: Option<String>,
        /// The most that this role may grant. Null for an admin, who has no cap.
        pub caps: Option<Caps>,
        pub customer_attribute: String,
        pub secret_attributes: Vec<String>,
        pub paid_plans: Vec<String>,
        pub version: String,
    }

    /// Beyond these, and for Exempt, Block and permanent overrides, an admin is needed.
    #[derive(Copy)]
    pub struct Caps {
        pub max_multiplier: f64,
        pub max_duration_seconds: i64,
    }

    pub struct Token {
        pub id: i64,
        pub name: String,
        pub role: Role,
        pub customer: Option<String>,
        pub created_by: String,
        pub created_at: Timestamp,
        pub expires_at: Option<Timestamp>,
        pub last_used_at: Option<Timestamp>,
        pub revoked_at: Option<Timestamp>,
    }

    pub struct TokenPage {
        pub items: Vec<Token>,
        pub next_cursor: Option<String>,
    }

    pub struct CreatedToken {
        pub token: Token,
        /// Shown this once: only its hash is stored.
        pub secret: String,
    }
}

impl Role {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Customer => "customer",
            Self::Viewer => "viewer",
            Self::Support => "support",
            Self::Admin => "admin",
        }
    }
}

requests! {
    /// A sign-in link carries the token in its fragment, `/#token=...`, which no server sees.
    pub struct SignIn {
        pub token: String,
    }

    pub struct NewToken {
        pub name: String,
        pub role: Role,
        /// Required with the role `customer`, and refused with any other.
        pub customer: Option<String>,
        pub expires_at: Option<Timestamp>,
    }
}

queries! {
    pub struct TokenQuery {
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
        pub limit: Option<u32>,
    }
}
