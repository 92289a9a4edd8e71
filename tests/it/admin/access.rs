use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::json;
use weir_api::admin::routes::{self, Route};
use weir_api::admin::{AdminClient, AuditQuery, CSRF_HEADER, NewToken, Role};
use weir_tests::installation::{Flags, Installation};
use weir_tests::limiter::Answer;
use weir_tests::{Control, eventually, free_port, http};

use super::{assert_refused, grant, start};

#[tokio::test]
async fn every_route_refuses_a_missing_wrong_or_too_weak_credential() {
    let weir = start(0).await;
    let mut clients = Vec::new();
    for role in [Role::Customer, Role::Viewer, Role::Support, Role::Admin] {
        clients.push((role, weir.client(role, (role == Role::Customer).then_some("acme")).await));
    }
    let named =
        |role| routes::ALL.iter().filter(move |route| route.role == role).map(|route| route.name).collect::<Vec<_>>();
    assert_eq!(named(None), ["GET_SIGN_IN_OPTIONS", "SIGN_IN"]);
    assert_eq!(named(Some(Role::Customer)), ["LIST_USAGE", "EXPORT_USAGE", "GET_REMAINING"]);
    assert_eq!(
        named(Some(Role::Admin)),
        ["SHADOW_RULE", "UNSHADOW_RULE", "LIST_TOKENS", "CREATE_TOKEN", "REVOKE_TOKEN"]
    );
    let support =
        ["RESET_COUNTER", "CREATE_OVERRIDE", "PREVIEW_OVERRIDE", "EXTEND_OVERRIDE", "REVOKE_OVERRIDE", "REVERT_CHANGE"];
    assert_eq!(named(Some(Role::Support)), support);

    for (route, least) in routes::ALL.iter().filter_map(|route| Some((route, route.role?))) {
        let anonymous = || weir.anonymous(route);
        for request in
            [anonymous(), anonymous().bearer_auth("wrong"), anonymous().header("cookie", "weir_session=wrong")]
        {
            assert_eq!(Answer::to(request).await.status, 401, "{}", route.name);
        }
        for (role, client) in &clients {
            let answer = Answer::to(client.request(route, &["0", "0"])).await;
            assert_eq!(answer.status == 403, *role < least, "{} as {role:?}: {answer:?}", route.name);
            let is_served =
                ![401, 405, 500].contains(&answer.status) && !answer.body.to_string().contains("no such route");
            assert!(is_served, "{} as {role:?}: {answer:?}", route.name);
        }
    }
}

#[tokio::test]
async fn a_session_needs_its_csrf_token_to_change_anything_and_ends_with_its_token() {
    let flags = Flags { control: &[("--public-url", "https://weir.example.com")], ..Flags::default() };
    let weir = Installation::start(super::rules(), 0, flags).await;
    let token = NewToken { name: "desk".into(), role: Role::Support, customer: None, expires_at: None };
    let created = weir.admin.create_token(&token).await.unwrap();
    let sign_in = async |origin: &str| {
        let request = weir.anonymous(&routes::SIGN_IN).header("origin", origin).json(&json!({"token": created.secret}));
        let answer = Answer::to(request).await;
        let (cookie, flags) = answer.header("set-cookie").unwrap().split_once("; ").unwrap();
        (cookie.to_owned(), flags.to_owned(), answer.body["csrfToken"].as_str().unwrap().to_owned())
    };
    let (cookie, flags, csrf) = sign_in(&weir.control.url).await;
    let (other_cookie, other_flags, other_csrf) = sign_in("https://weir.example.com").await;
    assert_eq!(flags, "Path=/; Max-Age=43200; HttpOnly; SameSite=Lax");
    assert!(other_cookie.starts_with("__Host-weir_session=") && other_flags.ends_with("; Secure"));
    let with = |cookie: &str, route: &Route| weir.anonymous(route).header("cookie", format!("theme=dark; {cookie}"));

    for (cookie, status) in [(&cookie, 401), (&other_cookie, 200)] {
        let in_public = with(cookie, &routes::GET_SESSION).header("host", "weir.example.com");
        assert_eq!(Answer::to(in_public).await.status, status, "over HTTPS, only the prefixed cookie counts");
    }
    let create = || with(&cookie, &routes::CREATE_OVERRIDE).json(&grant("acme", json!({})));
    assert_eq!(Answer::to(create()).await.status, 403);
    assert_eq!(Answer::to(create().header(CSRF_HEADER, &other_csrf)).await.status, 403);
    let granted = Answer::to(create().header(CSRF_HEADER, &csrf)).await;
    assert_eq!((granted.status, &granted.body["createdBy"]), (201, &json!("token:desk")));
    assert!(granted.header("content-security-policy").unwrap().contains("script-src 'self';"));
    assert_eq!(granted.header("cache-control"), Some("no-store"));
    let as_form = weir.anonymous(&routes::SIGN_IN).header("content-type", "text/plain");
    assert_eq!(Answer::to(as_form.body(json!({"token": created.secret}).to_string())).await.status, 415);

    let stored = weir.postgres.query("select t::text from tokens t union all select s::text from sessions s");
    for secret in [&created.secret, &weir.control.token, cookie.split_once('=').unwrap().1] {
        assert!(!stored.contains(secret) && !weir.control.process.log().contains(secret));
    }

    assert_eq!(Answer::to(with(&cookie, &routes::SIGN_OUT).header(CSRF_HEADER, &csrf)).await.status, 204);
    assert_eq!(Answer::to(with(&cookie, &routes::GET_SESSION)).await.status, 401);
    assert_eq!(Answer::to(with(&other_cookie, &routes::GET_SESSION)).await.body["caps"]["maxMultiplier"], 10.0);
    weir.admin.revoke_token(created.token.id).await.unwrap();
    assert_eq!(Answer::to(with(&other_cookie, &routes::GET_SESSION)).await.status, 401);
    assert_refused(AdminClient::new(&weir.control.url, &created.secret).unwrap().session().await, 401, "revoked");
    let latest = weir.admin.audit(&AuditQuery::default()).await.unwrap().items.remove(0);
    assert_eq!([latest.actor, latest.action, latest.summary], ["token:first admin", "revoked", "desk (support)"]);

    let expiring = weir.client(Role::Viewer, None).await;
    weir.postgres.query("update tokens set expires_at = now() where name = 'viewer'");
    assert_refused(expiring.session().await, 401, "expired");

    let replaced =
        Control::launch(free_port(), "a-new-first-admin-token".into(), &weir.postgres.url(), &weir.nats.url(), &[])
            .await;
    eventually("the old first token is revoked", async || weir.admin.session().await.is_err()).await;
    assert_eq!(AdminClient::new(&replaced.url, &replaced.token).unwrap().session().await.unwrap().role, Role::Admin);
}

// The browser tests sign in through a real provider.
#[tokio::test]
async fn single_sign_on_opens_no_session_for_a_broken_provider_or_an_attempt_that_this_browser_did_not_begin() {
    let issuer = format!("http://127.0.0.1:{}", http::demo_api().await);
    let control =
        [("--oidc-issuer", &*issuer), ("--oidc-client-id", "weir"), ("--public-url", "https://weir.example.com")];
    let weir = Installation::start(json!({}), 0, Flags { control: &control, ..Flags::default() }).await;
    let attempt = json!({"state": "mine", "nonce": "n", "verifier": "v", "next": "/"}).to_string();
    let cookie = format!("weir_sign_in={}", BASE64_URL_SAFE_NO_PAD.encode(attempt));

    for (path, cause) in [
        ("login", "provider"),
        ("callback?code=c&state=theirs", "expired"),
        ("callback?code=c", "expired"),
        ("callback?error=access_denied&state=mine", "denied"),
        ("callback?code=c&state=mine", "provider"),
    ] {
        let answer =
            Answer::to(http::client().get(format!("{}/auth/{path}", weir.control.url)).header("cookie", &cookie)).await;
        assert_eq!(
            [answer.header("location"), answer.header("set-cookie")],
            [Some(&*format!("/?signInError={cause}")), None]
        );
    }
    assert_eq!(weir.admin.session().await.unwrap().role, Role::Admin);
}

#[tokio::test]
async fn bad_input_gets_an_error_that_names_its_field() {
    let weir = start(0).await;
    let get = |route, query: &[(&str, &str)]| weir.admin.request(route, &[]).query(query);
    let post = |route, body| weir.admin.request(route, &[]).json(&body);
    let spec = |changes| json!(grant("acme", changes));
    for (request, field) in [
        (get(&routes::LIST_OVERRIDES, &[("limit", "0")]), "limit"),
        (get(&routes::LIST_OVERRIDES, &[("state", "soon")]), "state"),
        (get(&routes::LIST_AUDIT, &[("cursor", "x")]), "cursor"),
        (get(&routes::LIST_USAGE, &[("from", "01/02/2030")]), "from"),
        (get(&routes::LIST_USAGE, &[("from", "2030-01-02T10:00")]), "from"),
        (get(&routes::LIST_USAGE, &[("costumer", "acme")]), "costumer"),
        (get(&routes::GET_CUSTOMER, &[("attribute", "api_key"), ("value", "raw")]), "value"),
        (post(&routes::CREATE_OVERRIDE, json!({"customer": "acme", "multiplier": "ten"})), "multiplier"),
        (post(&routes::CREATE_OVERRIDE, spec(json!({"reason": " "}))), "reason"),
        (post(&routes::CREATE_OVERRIDE, spec(json!({"expiresAt": "2020-01-01T00:00:00Z"}))), "expiresAt"),
        (post(&routes::CREATE_TOKEN, json!({"name": "a", "role": "customer"})), "customer"),
        (post(&routes::EXPLAIN, json!({"attributes": {}, "domain": "nowhere"})), "domain"),
    ] {
        let answer = Answer::to(request).await;
        assert_eq!((answer.status, &answer.body["errors"][0]["field"]), (422, &json!(field)), "{answer:?}");
        assert_eq!(answer.header("content-type"), Some("application/problem+json"));
    }
    assert_refused(weir.admin.search_customers("a\0b").await, 422, "NUL");
    assert_refused(weir.admin.search_customers(&"a".repeat(300_000)).await, 413, "limit");
}
