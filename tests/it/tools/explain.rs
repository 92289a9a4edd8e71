use weir_core::Digest;

use super::{Folder, grant};

fn folder() -> Folder {
    let overrides = [
        grant("trial", "customer: acme, multiplier: 2, permanent: true, reason: Trial"),
        grant("launch", "customer: acme, multiplier: 10, expiresAt: 2030-06-02T00:00:00Z, reason: Launch day"),
        grant("leak", "attribute: api_key, customer: stolen-key, action: Block, permanent: true, reason: Leaked"),
    ];
    Folder::with(&[
        ("rules/a.yaml", include_str!("../../../examples/rules.yaml")),
        ("rules/b.yaml", &overrides.concat()),
    ])
}

#[test]
fn it_shows_what_applies_the_override_that_wins_and_why_the_rest_do_not() {
    assert_eq!(
        folder().weir("explain --rules rules --at 2030-06-01T00:00:00Z plan=free api_key=k1 customer=acme").exits(0),
        "\
plan-free applies
  Rule      100 a minute for each api_key, when plan is free (TokenBucket)
  Mode      Enforce
  In force  1,000 a minute
  Override  launch: ×10 until 2030-06-02T00:00:00Z (Launch day)
  Hidden    trial: ×2 permanently (Trial)

DOES NOT APPLY  BECAUSE
login-per-ip    it applies only when route is POST /login, and there is no route
plan-pro        it applies only when plan is pro
sms-global      it applies only when route is POST /otp/send, and there is no route
"
    );
}

#[test]
fn json_has_the_limit_in_force_at_the_given_time() {
    let json = folder()
        .weir("explain --rules rules --at 2030-06-02T00:00:00Z plan=free api_key=k1 customer=acme -o json")
        .json(0);
    let (login, free) = (&json["rules"][0], &json["rules"][1]);
    assert_eq!(
        (&free["limit"], &free["override"]["name"], &login["applies"]),
        (&200.into(), &"trial".into(), &false.into())
    );
}

#[test]
fn a_secret_may_be_given_as_its_digest_and_is_never_shown() {
    let explain = |key: &str| folder().weir(&format!("explain --rules rules plan=pro api_key={key} -o json")).json(0);
    let json = explain("stolen-key");
    assert_eq!(json["rules"][2]["in_force"], "blocked");
    assert_eq!(json, explain(&Digest::of(b"stolen-key").to_string()));
    assert!(!json.to_string().contains("stolen-key"));
}

#[test]
fn it_says_when_nothing_applies_and_fails_on_broken_rules() {
    let folder = Folder::with(&[("bad.yaml", "rules: 3")]);
    assert!(folder.weir("explain --rules examples/rules.yaml plan=free").exits(0).starts_with("No rule applies"));
    folder.weir("explain --rules bad.yaml").complains(1, "error: bad.yaml:1: rules: is not a list");
    assert_eq!(folder.weir("explain --rules bad.yaml -o json").json(1)["errors"][0]["line"], 1);
}
