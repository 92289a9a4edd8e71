use std::collections::BTreeMap;
use std::io::Write;
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;
use jiff::Timestamp;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use weir_core::{AttributePolicy, Attributes, Check, Digest};
use weir_engine::{Engine, EngineConfig, rule_files};
use weir_tests::Redis;

use super::{Folder, grant, rule};

const LOG: &str = include_str!("../../../examples/access.log");
const REPLAY: &str = "replay --rules examples/rules.yaml";

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn it_reports_who_would_have_been_limited_by_which_rule() {
    let folder = Folder::with(&[("a.log", &format!("{LOG}\nnot a request\n"))]);
    assert_eq!(
        folder.weir(&format!("{REPLAY} a.log --set plan=free")).exits(0),
        "\
17 requests from 2030-06-02T09:15:02Z to 2030-06-02T09:15:15Z; 1 line could not be read
4 would have been denied (23.53%)

RULE          MATCHED  DENIED  SHADOW OR WARN  CALLERS
login-per-ip  14       4       0               1

OVER THE LIMIT         RULE          MODE     REQUESTS  FIRST                 LAST
client_ip=203.0.113.7  login-per-ip  Enforce  4         2030-06-02T09:15:12Z  2030-06-02T09:15:15Z

warning: 1 line, first a.log:19: not in the combined format, Envoy's default or JSON with one object on each line
warning: the rules use api_key, which no request has; give it with --attribute api_key=FIELD or --set api_key=VALUE
warning: plan-free skipped 17 requests, since they lack its key
"
    );
    folder.weir(&format!("{REPLAY} a.log --strict")).exits(1);
}

#[test]
fn gzip_standard_input_windows_text_and_rotated_logs_in_any_order_give_the_same_result() {
    let lines: Vec<_> = LOG.split_inclusive('\n').collect();
    let (older, newer) = (lines[..9].concat(), lines[9..].concat());
    let folder = Folder::with(&[
        ("new.log", &newer),
        ("windows.log", &format!("\u{feff}{}", LOG.trim_end().replace('\n', "\r\n"))),
        ("reversed.log", &lines.iter().rev().copied().collect::<String>()),
    ]);
    folder.write("old.log.gz", gzip(&older));
    folder.write("joined", [gzip(&older), gzip(&newer)].concat());
    let expected = folder.weir(&format!("{REPLAY} -o json examples/access.log")).json(0);
    assert_eq!(expected["denied"], 4);
    for logs in ["new.log old.log.gz", "joined", "- <joined", "windows.log", "reversed.log"] {
        assert_eq!(folder.weir(&format!("{REPLAY} -o json {logs}")).json(0), expected, "{logs}");
    }
}

#[test]
fn two_rule_sets_are_compared_request_by_request() {
    let stricter = include_str!("../../../examples/rules.yaml").replace("limit: 10\n", "limit: 7\n");
    let folder = Folder::with(&[("stricter.yaml", &stricter)]);
    let run = folder.weir(&format!("{REPLAY} --compare stricter.yaml examples/access.log"));
    let expected = "\
4 denied before and 7 after: 3 newly denied, 0 newly allowed

RULE          DENIED BEFORE  DENIED AFTER
login-per-ip  4              7

NEWLY DENIED           RULE          MODE     REQUESTS  FIRST                 LAST
client_ip=203.0.113.7  login-per-ip  Enforce  3         2030-06-02T09:15:09Z  2030-06-02T09:15:11Z
";
    assert!(run.exits(1).contains(expected), "{}", run.stdout);
    let looser = folder.weir("replay --rules stricter.yaml --compare examples/rules.yaml examples/access.log -o json");
    assert_eq!(looser.json(1)["compared"]["newly_allowed"]["requests"], 3);
    folder.weir(&format!("{REPLAY} --compare examples/short-form.yaml examples/access.log")).exits(0);
}

#[test]
fn a_replay_whose_figures_would_mislead_fails() {
    let line = |second: u32, user: u32| format!("{{\"ts\":{},\"user\":{user}}}\n", 1_900_000_000 + second);
    let folder = Folder::with(&[
        ("junk.log", "hello\n"),
        ("long.log", &format!("{}\n{LOG}", "x".repeat(1 << 20))),
        ("joined.log", &(line(9, 1).repeat(100_001) + &line(0, 1).repeat(2000))),
        ("many.log", &(0..3000).map(|user| line(0, user)).collect::<String>()),
        ("users.yaml", &rule("a", "key: [user], algorithm: FixedWindow, limit: 1, window: 1d")),
    ]);
    let whole = gzip(LOG);
    folder.write("cut.gz", &whole[..whole.len() - 20]);
    let fails = |line: &str, words: &str| assert!(folder.weir(line).exits(1).contains(words), "{line}");
    fails(&format!("{REPLAY} junk.log"), "error: no request could be read");
    fails(&format!("{REPLAY} cut.gz"), "error: cut.gz breaks off after line");
    fails(&format!("{REPLAY} joined.log"), "error: 2,000 requests came far out of order");
    fails("replay --rules users.yaml --max-counters 1000 many.log", "raise --max-counters");
    folder.weir(&format!("{REPLAY} absent.log")).complains(1, "absent.log cannot be read");
    let json = folder.weir(&format!("{REPLAY} long.log -o json")).json(0);
    assert_eq!((&json["unreadable"], &json["requests"]), (&1.into(), &17.into()));
}

#[test]
fn a_log_without_a_method_or_a_path_gets_advice_that_works() {
    let folder = Folder::with(&[("a.log", r#"{"ts":1900000000,"ip":"192.0.2.1","verb":"POST","target":"/login"}"#)]);
    let replay = |flags: &str| folder.weir(&format!("{REPLAY} a.log {flags}")).stdout;

    assert!(replay("").contains("--attribute path=FIELD"));
    assert!(replay("--attribute path=target").contains("--attribute method=FIELD"));
    assert!(!replay("--attribute path=target --attribute method=verb").contains("the rules use method"));
}

#[test]
fn a_callers_text_shows_no_secret_and_cannot_drive_the_terminal() {
    let line = json!({"time": "2030-01-01T00:00:00Z", "user": "\u{1b}[2J\nx", "api_key": "hunter2"});
    let rules = rule("a", "key: [user, api_key], algorithm: FixedWindow, limit: 0, window: 1d");
    let run = Folder::with(&[("a.log", &line.to_string()), ("r.yaml", &rules)]).weir("replay --rules r.yaml a.log");
    assert!(
        run.exits(0).contains(&format!("user=\\u{{1b}}[2J\\nx api_key={}", Digest::of(b"hunter2"))),
        "{}",
        run.stdout
    );
}

#[tokio::test]
async fn a_replay_agrees_with_the_engine_on_redis_at_the_same_times() {
    let rules = [
        rule("bucket", "key: [user], algorithm: TokenBucket, limit: 30, window: 1m, burst: 8, costs: {/export/*: 3}"),
        rule(
            "leaky",
            "match: {route: /export/*}, key: [global], algorithm: LeakyBucket, limit: 1, window: 1s, maxDelay: 2s",
        ),
        rule("fixed", "key: [client_ip], algorithm: FixedWindow, limit: 12, window: 20s"),
        rule(
            "sliding",
            "match: {route: POST /login}, key: [client_ip], algorithm: SlidingWindowCounter, limit: 5, window: 30s",
        ),
        rule("log", "key: [user, route], algorithm: SlidingWindowLog, limit: 4, window: 15s"),
        rule("daily", "key: [user], algorithm: FixedWindow, limit: 4000, calendar: Day, costFrom: bytes, mode: Shadow"),
        grant("more", "attribute: user, customer: u1, multiplier: 2, expiresAt: 2030-06-02T00:01:00Z, reason: r"),
    ];
    let folder = Folder::with(&[("rules.yaml", &rules.concat())]);
    let redis = Redis::start().await;
    let (redis_url, redis_timeout) = (Some(redis.url().parse().unwrap()), Duration::from_secs(60));
    let engine = Engine::new(EngineConfig { redis: redis_url, redis_timeout, ..EngineConfig::default() });
    engine.set_rules(rule_files::load(&folder.0.path().join("rules.yaml"), &AttributePolicy::default()).unwrap().set);

    let (mut random, mut log) = (StdRng::seed_from_u64(7), String::new());
    let mut time: Timestamp = "2030-06-01T23:57:00Z".parse().unwrap();
    let (mut denied, mut over) = (0, BTreeMap::<(String, String), u64>::new());
    for _ in 0..2000 {
        time += Duration::from_millis(random.random_range(0..400));
        let (user, ip) = (format!("u{}", random.random_range(0..5)), format!("192.0.2.{}", random.random_range(0..5)));
        let (method, path) = [("GET", "/items"), ("POST", "/login"), ("GET", "/export/all")][random.random_range(0..3)];
        let bytes = random.random_range(0..200).to_string();
        log += &format!(
            "{}\n",
            json!({"time": time, "user": user, "remote_addr": ip, "request": format!("{method} {path} HTTP/1.1"), "bytes": bytes})
        );

        let route = format!("{method} {path}");
        let pairs = [("user", &*user), ("client_ip", &ip), ("route", &route), ("bytes", &bytes)];
        // With `detail`, every answer is Redis's own, and none is repeated from memory.
        let decision =
            engine.check_at(&Check { detail: true, ..Check::new(Attributes::from_iter(pairs)) }, time).await.unwrap();
        assert!(!decision.degraded());
        denied += u64::from(!decision.allowed());
        for outcome in decision.outcomes.iter().filter(|outcome| !outcome.passes()) {
            let value = |name: &String| format!("{name}={}", pairs.iter().find(|pair| pair.0 == name).unwrap().1);
            let key = outcome.rule.key_attributes().iter().map(value).collect::<Vec<_>>().join(" ");
            *over.entry((outcome.rule.name().to_owned(), key)).or_default() += 1;
        }
    }

    folder.write("a.log", log);
    let json = folder.weir("replay --rules rules.yaml a.log --top 1000 -o json").json(0);
    let replayed = json["callers"].as_array().unwrap().iter().map(|caller| {
        let [rule, key] = ["rule", "key"].map(|field| caller[field].as_str().unwrap().replace("(everyone)", ""));
        ((rule, key), caller["requests"].as_u64().unwrap())
    });
    assert_eq!((json["denied"].as_u64().unwrap(), replayed.collect()), (denied, over));
    let is_exercised = |rule: &serde_json::Value| rule["callers"] != 0;
    assert!((200..1800).contains(&denied) && json["rules"].as_array().unwrap().iter().all(is_exercised), "{json:#}");
}
