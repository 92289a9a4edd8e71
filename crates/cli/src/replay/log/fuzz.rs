//! Requests with hostile text in them, written as each server logs them, and lines that are damaged afterwards.

use std::net::IpAddr;

use jiff::tz::{Offset, TimeZone};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::tests::{CADDY, COMBINED, ENVOY, schema};
use super::*;

#[derive(Clone, Debug)]
struct Sent {
    time: jiff::Zoned,
    client: String,
    path: String,
    user: String,
    agent: String,
    /// The client's own `X-Forwarded-For`.
    forged: String,
}

fn sent() -> impl Strategy<Value = Sent> {
    let text = || r#"x(["\\\[\]{},é-]| |" |" "|\] |x22| - | 200 |::1|HTTP/){0,6}x"#;
    let time = (1_000_000_000..4_000_000_000i64, -24..28).prop_map(|(second, half_hours)| {
        let zone = TimeZone::fixed(Offset::from_seconds(half_hours * 1800).unwrap());
        Timestamp::from_second(second).unwrap().to_zoned(zone)
    });
    let client = any::<IpAddr>().prop_filter("a proxy", |client| !client.to_canonical().is_loopback());
    (time, client, r#"/(["\\\[\]?é/a]|x22|HTTP/){0,5}"#, text(), text(), text()).prop_map(
        |(time, client, path, user, agent, forged)| Sent {
            time,
            client: client.to_string(),
            path,
            user,
            agent,
            forged,
        },
    )
}

fn as_by_nginx(text: &str) -> String {
    let is_plain = |byte: u8| (b' '..0x7f).contains(&byte) && !b"\"\\".contains(&byte);
    text.bytes().map(|byte| if is_plain(byte) { char::from(byte).into() } else { format!("\\x{byte:02X}") }).collect()
}

fn as_by_apache(text: &str) -> String {
    text.as_bytes().escape_ascii().to_string()
}

impl Sent {
    /// Its time, and the attributes in the order of their names.
    fn is_read_from(&self, line: &str, user: Option<&str>) -> Result<(), TestCaseError> {
        let schema = schema("client_ip route user user_agent", &[], &["127.0.0.0/8"]);
        let request = Parser::new(&schema).parse(line.as_bytes());
        let request = request.map_err(|why| TestCaseError::fail(format!("{why:?}: {line}")))?;
        let values: Vec<_> = schema.attributes(&request).map(|(_, value)| String::from_utf8_lossy(value)).collect();
        let wanted = [&self.client, "POST", &self.path].into_iter().chain(user).chain([&*self.agent]);
        prop_assert_eq!((request.time, values), (self.time.timestamp(), wanted.map(Cow::from).collect()), "{}", line);
        Ok(())
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_combined_line_reads_back(sent in sent(), is_apache: bool, is_proxied: bool, host in select(&["", "a.example:443 ", "10.0.0.1:80 "][..])) {
        let escape = if is_apache { as_by_apache } else { as_by_nginx };
        let [path, user, agent, forged] = [&sent.path, &sent.user, &sent.agent, &sent.forged].map(|text| escape(text));
        let (peer, forwarded) =
            if is_proxied { ("127.0.0.1", format!("{forged}, {}", sent.client)) } else { (&*sent.client, forged) };
        let time = sent.time.strftime("%d/%b/%Y:%H:%M:%S %z");
        let line = format!(r#"{host}{peer} - {user} [{time}] "POST {path} HTTP/1.1" 200 1 "-" "{agent}" "{forwarded}""#);
        sent.is_read_from(&line, Some(&sent.user))?;
    }

    #[test]
    fn envoys_line_reads_back(sent in sent()) {
        // Envoy escapes nothing, so with this in it a forwarded address cannot be told from a user agent.
        let forged = sent.forged.replace("\" \"", "");
        let (Sent { client, path, agent, .. }, time) = (&sent, sent.time.timestamp());
        let line = format!(
            r#"[{time:.3}] "POST {path} HTTP/2" 200 - 0 9 4 - "{forged}, {client}" "{agent}" "id" "a.example" "-""#
        );
        if !forged.contains("\" \"") {
            sent.is_read_from(&line, None)?;
        }
    }

    #[test]
    fn a_json_line_reads_back(sent in sent(), unit in select(&[1, 1000, 1_000_000, 1_000_000_000][..])) {
        let Sent { time, client, path, user, agent, forged } = &sent;
        let as_by_caddy = json!({
            "ts": time.timestamp().as_second() * unit, "user_id": user, "note": {"path": forged, "ts": 1},
            "request": {"remote_ip": client, "method": "POST", "uri": path, "headers": {"User-Agent": [agent, forged]}},
        });
        let as_by_nginx = json!({
            "time_iso8601": time.strftime("%FT%T%:z").to_string(), "remote_addr": client, "remote_user": user,
            "request": format!("POST {path} HTTP/1.1"), "http_user_agent": agent, "http_x_forwarded_for": forged,
        });
        for line in [as_by_caddy.to_string(), as_by_nginx.to_string().replace('é', r"\u00e9")] {
            sent.is_read_from(&line, Some(user))?;
        }
    }

    #[test]
    fn a_damaged_line_is_refused_or_yields_little_more_than_it_holds(
        line in select(vec![COMBINED, ENVOY, CADDY]),
        edits in vec((any::<Index>(), 0..4usize, select(b"\"\\[]{} -x/:\xff9".to_vec())), 1..6),
        cut: Index,
    ) {
        let mut line = line.as_bytes().to_vec();
        for (at, length, byte) in edits {
            let at = at.index(line.len());
            line.splice(at..(at + length).min(line.len()), [byte]);
        }
        let schema = schema("route client_ip user user_agent host", &[], &["10.0.0.0/8"]);
        for line in [&line[..], &line[..cut.index(line.len())]] {
            if let Ok(request) = Parser::new(&schema).parse(line) {
                prop_assert!(request.size() <= line.len() + 32);
            }
        }
    }
}
