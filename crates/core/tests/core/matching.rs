use std::collections::HashSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use weir_core::{
    Attributes, Check, CheckError, Digest, Mode, NamedKey, RuleSet, SkipReason, Verdict, forwarded_client, parse_range,
};

use crate::{attributes, now, plan, set_of, try_rule};

fn matches(changes: Value, pairs: &[(&str, &str)]) -> bool {
    !plan(&set_of([("r", changes)]), pairs).outcomes.is_empty()
}

fn expression(key: &str, operator: &str, values: &[&str]) -> Value {
    json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]})
}

fn counters(set: &RuleSet, name: &str, values: &[&str]) -> usize {
    values.iter().map(|value| plan(set, &[(name, value)]).outcomes[0].op.key).collect::<HashSet<_>>().len()
}

#[test]
fn every_spelling_of_a_route_counts_against_it() {
    let login = || json!({"match": {"route": "POST /login"}});
    for path in [
        "/login",
        "/login?x=1",
        "/login/",
        "//login",
        "/a/../login",
        "/%6Cogin",
        "/LOGIN",
        "/./login#x",
        "/login;a=b",
        "/../login",
        "/a/%2e%2E/login",
        "/%2Flogin",
        "/a/..;/login",
        "/login//..",
        "/login/;/..",
        r"/a%2Fb\..\login",
        r"/a\b%2F..%2Flogin",
        r"/a;x\..\login",
        "/a;x%2F..%2Flogin",
        "https://example.com/login",
    ] {
        assert!(matches(login(), &[("route", &format!("post {path}"))]), "{path}");
        assert!(matches(login(), &[("path", path), ("method", "post")]), "{path}");
    }
    assert!(matches(login(), &[("path", "/login"), ("method", " POST\t")]));
    for route in ["GET /login", "/login", "POST /login/x", "POST /logins", "POST /x?/../login", "POST /%256Cogin"] {
        assert!(!matches(login(), &[("route", route)]), "{route}");
    }
}

#[test]
fn every_spelling_of_a_host_counts_against_it() {
    for host in ["api.example.com", "API.example.com.:443", "api.example.com:", "api.example.com.."] {
        assert!(matches(json!({"match": {"host": "Api.Example.com"}}), &[("host", host)]), "{host}");
        assert!(matches(expression("host", "Prefix", &["API."]), &[("host", host)]), "{host}");
        assert!(matches(expression("host", "Regex", &["COM$"]), &[("host", host)]), "{host}");
    }
    let by_host = set_of([("r", json!({"key": ["host"]}))]);
    assert_eq!(counters(&by_host, "host", &["[::1]:80", "[::1]"]), 1);
    assert_eq!(counters(&by_host, "host", &["::1", "::2", "10.0.0.1", "10.0.0.2"]), 4);
}

#[test]
fn patterns_match_whole_segments() {
    for (pattern, route, expected) in [
        ("/api/*", "GET /apiary", false),
        ("/api/*", "GET /api", true),
        ("/api/*", "PUT /api/a/b", true),
        ("GET /users/{id}", "GET /users/7", true),
        ("GET /users/{id}", "GET /users/a%2Fb", true),
        ("GET /users/{id}", "GET /users/7/posts", false),
        ("GET /users/{id}", "GET /users/", false),
        ("get /Users/{id}/*", "GET /users/7/posts", true),
        ("/", "GET /?a", true),
        ("/*", "GET /a", true),
        ("GET /report", "HEAD /report", true),
        ("HEAD /report", "HEAD /report", true),
        ("HEAD /report", "GET /report", false),
    ] {
        assert_eq!(
            matches(json!({"match": {"route": pattern}}), &[("route", route)]),
            expected,
            "{pattern} on {route}"
        );
    }
}

#[test]
fn a_route_key_counts_by_the_pattern_or_else_by_the_normal_route() {
    let routes = ["GET /users/1", "GET /users/2", "GET /Users/2/?a"];
    assert_eq!(
        counters(&set_of([("r", json!({"key": ["route"], "match": {"route": "/users/{id}"}}))]), "route", &routes),
        1
    );
    assert_eq!(counters(&set_of([("r", json!({"key": ["route"]}))]), "route", &routes), 2);
}

#[test]
fn one_caller_s_addresses_share_a_counter() {
    let set = set_of([("r", json!({"key": ["client_ip"]}))]);
    let in_one_network: Vec<_> = (0..1000).map(|host| format!("2001:db8:0:1:{host:x}::{host:x}")).collect();
    let mut addresses: Vec<_> = in_one_network.iter().map(String::as_str).collect();
    addresses.extend(["[2001:DB8:0:1::1]:443", "[2001:db8:0:1::1]", "2001:db8:0:1::1%eth0", "2001:db8:0:1::/64"]);

    assert_eq!(counters(&set, "client_ip", &addresses), 1);
    assert_eq!(counters(&set, "remote_address", &["192.0.2.1", "::ffff:192.0.2.1", "192.0.2.1:5123", " 192.0.2.1"]), 1);
    assert_eq!(counters(&set, "client_ip", &["2001:db8:0:1::1", "2001:db8:0:2::1", "192.0.2.1", "192.0.2.2"]), 4);
}

#[test]
fn a_given_route_or_client_ip_beats_a_derived_one_in_any_order() {
    let mut pairs = [("route", "GET /a"), ("client_ip", "192.0.2.1"), ("path", "/b"), ("remote_address", "192.0.2.2")];
    for _ in 0..2 {
        let attributes = attributes(&pairs);
        assert_eq!(attributes.get("route").unwrap().value(), b"GET /a");
        assert_eq!(attributes.get("client_ip").unwrap().value(), b"192.0.2.1");
        pairs.reverse();
    }
}

#[test]
fn the_client_is_the_first_untrusted_address_from_the_right() {
    let trusted = [parse_range("10.0.0.0/8").unwrap()];
    let client = |list: &'static str, trusted| {
        forwarded_client(list.as_bytes(), trusted).map(|found| str::from_utf8(found).unwrap())
    };

    assert_eq!(client("1.1.1.1, 192.0.2.1", &[]), Some("192.0.2.1"));
    assert_eq!(client("1.1.1.1, 192.0.2.1, 10.0.0.1,10.0.0.2:80", &trusted), Some("192.0.2.1"));
    assert_eq!(client("1.1.1.1, unknown, 10.0.0.1", &trusted), Some("unknown"));
    assert_eq!(client("10.0.0.1, 10.0.0.2", &trusted), Some("10.0.0.1"));
    assert_eq!(client(" , ", &trusted), None);
}

#[test]
fn each_operator_holds_for_the_right_values() {
    let ranges = ["10.0.0.0/8", "192.0.2.7", "2001:db8::/126"];
    let addresses = ["10.9.9.9", "192.0.2.7:80", "2001:db8::3"];
    for (operator, values, yes, no, when_absent) in [
        ("In", &["a", "b"][..], &["a", "b"][..], &["A", ""][..], false),
        ("NotIn", &["a", "b"], &["c"], &["a", "b"], true),
        ("Exists", &[], &[""], &[], false),
        ("DoesNotExist", &[], &[], &[""], true),
        ("Prefix", &["sk_", "pk_"], &["sk_1", "pk_"], &["xsk_", "sk"], false),
        ("Regex", &["^bot", "spider$"], &["bot/1", "a spider"], &["robot"], false),
        ("InCidr", &ranges, &addresses, &["11.0.0.0", "2001:db8::4", "9.0.0.0", "nonsense"], false),
        ("NotInCidr", &ranges, &["2001:db8::4", "nonsense"], &addresses, true),
    ] {
        let key = if operator.ends_with("Cidr") { "client_ip" } else { "x" };
        let holds = |pairs: &[(&str, &str)]| matches(expression(key, operator, values), pairs);
        assert!(yes.iter().all(|value| holds(&[(key, value)])), "{operator}");
        assert!(!no.iter().any(|value| holds(&[(key, value)])), "{operator}");
        assert_eq!(holds(&[]), when_absent, "{operator}");
    }
}

#[test]
fn respelling_a_path_does_not_avoid_its_counter() {
    let set = set_of([("r", json!({"key": ["path"]}))]);

    let charged =
        |path| plan(&set, &[("path", path)]).outcomes.iter().map(|outcome| outcome.op.key).collect::<Vec<_>>();
    for path in ["/x%2Fy/../login", "/z%2Fy/../login", "/login/a//../..", r"/login;x\1"] {
        assert!(charged(path).contains(&charged("/login")[0]), "{path}");
    }
    assert_eq!(["/a/../login", "/files/a%2Fb", "/files/a..b%2Fc"].map(|path| charged(path).len()), [1; 3]);
}

#[test]
fn a_byte_that_is_not_text_does_not_avoid_a_regular_expression() {
    let set = set_of([("r", expression("agent", "Regex", &["^bot.*/1$", "(?u)^[é]\\p{Greek}$"]))]);
    for agent in [&b"bot\xff/1"[..], "bot\u{e9}/1".as_bytes(), "éλ".as_bytes()] {
        let mut attributes = attributes(&[]);
        attributes.insert("agent", agent);
        assert_eq!(set.plan(&Check::new(attributes), now()).unwrap().outcomes.len(), 1);
    }
}

#[test]
fn prefixes_and_expressions_on_a_path_see_its_normal_form() {
    assert!(matches(expression("path", "Prefix", &["/Admin/"]), &[("path", "//ADMIN/users")]));
    assert!(matches(expression("path", "Prefix", &["/admin/"]), &[("path", "/admin/")]));
    assert!(matches(expression("route", "Regex", &["^GET /Users/[0-9]+$"]), &[("route", "GET /users/%37/")]));
    assert!(!matches(expression("route", "NotIn", &["/health", "/static/*"]), &[("route", "GET /static/a.css")]));
    assert!(matches(expression("route", "NotIn", &["/static/*"]), &[("route", "GET /static/../login")]));
}

#[test]
fn a_secret_in_a_rule_is_kept_as_its_digest_and_still_matches() {
    let changes = json!({"match": {"api_key": "sk_live_1"}});
    let stored = serde_json::to_value(try_rule("r", changes).unwrap().spec()).unwrap();

    assert!(!stored.to_string().contains("sk_live_1"));
    assert!(matches(stored.clone(), &[("api_key", "sk_live_1")]));
    assert!(!matches(stored.clone(), &[("api_key", stored["match"]["api_key"].as_str().unwrap())]));
}

#[test]
fn a_digest_reaches_its_value_s_counter_and_odd_values_count_apart() {
    let set = set_of([("r", json!({}))]);
    let key = |fill: &dyn Fn(&mut Attributes)| {
        let mut attributes = Attributes::default();
        fill(&mut attributes);
        set.plan(&Check::new(attributes), now()).unwrap().outcomes[0].op.key
    };

    assert_eq!(key(&|a| a.insert_digest("api_key", Digest::of(b"k"))), key(&|a| a.insert_text("api_key", "k")));
    assert_ne!(key(&|a| a.insert("api_key", &b"\xff"[..])), key(&|a| a.insert("api_key", &b"\xfe"[..])));
    let two = set_of([("r", json!({"key": ["a", "b"]}))]);
    let key = |a, b| plan(&two, &[("a", a), ("b", b)]).outcomes[0].op.key;
    assert_ne!(key("xy", "z"), key("x", "yz"));
}

#[test]
fn enforce_percent_picks_a_share_of_keys_that_only_grows() {
    let keys: Vec<_> = (0..2000).map(|index| index.to_string()).collect();
    let enforced = |changes| {
        let set = set_of([("r", changes)]);
        keys.iter()
            .filter(|key| plan(&set, &[("api_key", key)]).outcomes[0].mode == Mode::Enforce)
            .collect::<HashSet<_>>()
    };

    let (few, half) =
        (enforced(json!({"enforcePercent": 10})), enforced(json!({"enforcePercent": 50, "algorithm": "FixedWindow"})));
    assert!((160..240).contains(&few.len()) && (920..1080).contains(&half.len()));
    assert!(few.is_subset(&half));
    assert!(enforced(json!({"enforcePercent": 0})).is_empty());
}

#[test]
fn a_rule_applies_only_while_it_is_enabled_and_within_its_times() {
    assert!(matches(json!({"startsAt": "2030-01-01T00:00:00Z", "expiresAt": "2030-01-01T00:00:01Z"}), &[]));
    assert!(!matches(json!({"startsAt": "2030-01-01T00:00:01Z"}), &[]));
    assert!(!matches(json!({"expiresAt": "2030-01-01T01:00:00+01:00"}), &[]));
    assert!(!matches(json!({"mode": "Disabled"}), &[]));
    let held = try_rule("r", json!({})).unwrap().with_shadow_until("2030-01-02T00:00:00Z".parse().unwrap());
    assert_eq!((held.mode_at(now()), held.mode_at(held.shadow_until().unwrap())), (Mode::Shadow, Mode::Enforce));
}

#[test]
fn what_is_an_error_for_a_service_is_a_decision_for_a_gateway() {
    let set = set_of([("r", json!({"costFrom": "n"})), ("slots", json!({"algorithm": "Concurrency"}))]);
    let bad_cost = Check::new(attributes(&[("n", "1.5")]));
    let lost = Check::new(attributes(&[])).in_domains("default, nope");
    let all_lost = Check::new(attributes(&[])).in_domains("nope, neither");
    let gateway = |check| set.plan(&Check { from_gateway: true, reports_end: false, ..check }, now()).unwrap();

    assert_eq!(set.plan(&bad_cost, now()).unwrap_err().field(), "attributes.n");
    assert_eq!(set.plan(&all_lost, now()).unwrap_err(), CheckError::UnknownDomain("nope".into()));
    assert_eq!(set.plan(&lost, now()).unwrap().outcomes.len(), 2);
    assert!(gateway(all_lost).unknown_domain);
    assert_eq!(gateway(bad_cost).outcomes[0].verdict, Verdict::BadCost);
    let lost = gateway(lost);
    assert_eq!((lost.unknown_domain, lost.outcomes.len(), lost.skipped[0].reason), (true, 1, SkipReason::NoEnd));
}

#[test]
fn a_bad_key_or_cost_is_an_error_that_names_its_field() {
    let set = set_of([("r", json!({"key": ["a", "b"]}))]);
    let error = |rule: &'static str, cost| {
        let keys = vec![NamedKey { rule: rule.into(), values: vec![b"x".into()] }];
        set.plan(&Check { keys, ..Check::new(Attributes::default()).with_cost(cost) }, now()).unwrap_err().to_string()
    };

    assert_eq!(error("r", 1), "keys[0].key: rule \"r\" counts by [a, b]; give one value for each");
    assert!(error("s", 1).starts_with("keys[0].rule_id: there is no rule \"s\""));
    assert_eq!(error("r", -1), "cost: is not a cost; use a whole number from 0 to 1000000000000000");
}

fn random_conditions() -> impl Strategy<Value = Value> {
    let values = |pattern: &'static str| prop::collection::vec(pattern, 1..3);
    let plain = ("[xy]", "In|In|NotIn|Prefix", values("[ab]"));
    let routes = ("route", "In|In|NotIn", values(r"(GET |POST )?(/a|/b|/\{id\}){1,2}(/\*)?"));
    let condition =
        prop_oneof![plain, routes].prop_map(|(key, op, values)| json!({"key": key, "operator": op, "values": values}));
    prop::collection::vec(condition, 0..3).prop_map(|conditions| json!({"matchExpressions": conditions}))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn after_any_edits_the_index_finds_the_rules_that_a_scan_finds(
        edits in prop::collection::vec(("r[0-7]", prop::option::weighted(0.8, random_conditions())), 1..20),
        checks in prop::collection::vec(("[abc]", "[abc]", "(GET |POST )?(/a|/b|/c|/a%2Fb){0,3}"), 10),
    ) {
        let mut editor = RuleSet::default().edit();
        for (name, conditions) in edits {
            match conditions {
                Some(conditions) => editor.put_rule(try_rule(&name, conditions).unwrap()),
                None => editor.remove_rule("default", &name),
            };
        }
        let set = editor.finish();
        for (x, y, route) in &checks {
            let pairs = [("x", x.as_str()), ("y", y), ("route", route)];
            let scanned = set.explain("default", &attributes(&pairs), now()).unwrap();
            let scanned: Vec<_> = scanned.iter().filter(|found| found.result.is_ok()).map(|found| found.rule.name()).collect();
            let indexed = plan(&set, &pairs);
            prop_assert_eq!(indexed.outcomes.iter().map(|outcome| outcome.rule.name()).collect::<Vec<_>>(), scanned);
        }
    }
}
