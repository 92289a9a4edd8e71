//! Routes and addresses as a caller who wants to avoid a limit would write them, and what that has found.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::json;
use weir_core::{Attribute, RoutePattern, forwarded_client, parse_address, parse_range};

use crate::{plan, set_of};

fn normal(name: &str, value: impl AsRef<[u8]>) -> String {
    Attribute::new(name, value.as_ref()).value().escape_ascii().to_string()
}

fn holds(key: &str, operator: &str, value: &str, pairs: &[(&str, &str)]) -> bool {
    let conditions = json!({"matchExpressions": [{"key": key, "operator": operator, "values": [value]}]});
    !plan(&set_of([("a", conditions)]), pairs).outcomes.is_empty()
}

#[test]
fn a_decoded_delimiter_is_not_read_as_one_when_the_normal_form_is_typed_back_in() {
    for path in ["/a%3fb", "/a%23b", "/a%3bb", "/%2541", "/a%20"] {
        assert_eq!(normal("path", path), path);
    }
}

#[test]
fn a_backslash_is_read_both_as_a_slash_and_as_text() {
    assert!(holds("route", "In", "POST /login", &[("route", r"POST /a\..\login")]));
    assert!(holds("route", "In", "/users/{id}", &[("route", r"GET /users/corp\ann")]));
    assert!(holds("route", "In", "/users/{id}", &[("route", "GET /users/corp%5Cann")]));
}

#[test]
fn a_prefix_may_be_percent_encoded_as_in_a_url() {
    assert!(holds("path", "Prefix", "/caf%C3%A9/", &[("path", "/café/menu")]));
    assert!(holds("route", "Prefix", "get /my%20files", &[("route", "GET /my%20files/1")]));
}

#[test]
fn a_range_may_be_ipv4_mapped_into_ipv6() {
    assert_eq!(parse_range("::ffff:10.0.0.0/104"), parse_range("10.0.0.0/8"));
    assert!(holds("client_ip", "InCidr", "::ffff:10.0.0.1", &[("client_ip", "::ffff:10.0.0.1")]));
}

/// What a backend's router compares, after decoding.
fn segments() -> impl Strategy<Value = Vec<String>> {
    vec(r"[ab][abé.%?#; ]{0,2}", 0..4)
}

/// Escapes what must be, and changes each other byte as `choices` says.
fn escaped(segment: &str, choices: &mut impl Iterator<Item = u8>) -> String {
    let spell = |byte: u8| match choices.next().unwrap_or(0) % 4 {
        0 if byte.is_ascii_alphabetic() || byte == b'.' => char::from(byte).to_string(),
        1 if byte.is_ascii_alphabetic() => char::from(byte).to_ascii_uppercase().to_string(),
        2 => format!("%{:02X}", byte.to_ascii_uppercase()),
        _ => format!("%{byte:02x}"),
    };
    segment.bytes().map(spell).collect()
}

fn plainly(segments: &[String]) -> String {
    let escaped: Vec<_> = segments.iter().map(|segment| escaped(segment, &mut std::iter::empty())).collect();
    format!("/{}", escaped.join("/"))
}

/// Another spelling of the same path.
fn disguised(segments: &[String], choices: &[u8]) -> String {
    const SLASHES: [&str; 10] =
        ["/", "//", "/./", "/x/../", "/%2e/", "/x/%2E%2e/", "/x/..;y/", "/%2F", r"/\", "/;v=1/"];
    const ENDS: [&str; 7] = ["", "/", "/.", "?a=/../b", "#/..", ";jsessionid=1", "/x/.."];
    let mut choices = choices.iter().copied().cycle();
    let mut pick = |from: &[&'static str]| from[usize::from(choices.next().unwrap()) % from.len()];
    let (origin, end) = (pick(&["", "", "http://a.example", "HTTPS://a:8/.."]), pick(&ENDS));
    let slashes: Vec<_> = (0..segments.len().max(1)).map(|_| pick(&SLASHES)).collect();
    let segments = segments.iter().map(|segment| escaped(segment, &mut choices)).chain([String::new()]);
    let path: String = slashes.into_iter().zip(segments).map(|(slash, segment)| slash.to_owned() + &segment).collect();
    format!("{origin}{path}{end}")
}

fn noise(words: &'static [&'static str]) -> impl Strategy<Value = Vec<u8>> {
    let word = prop_oneof![8 => select(words).prop_map(Vec::from), 1 => any::<u8>().prop_map(|byte| vec![byte])];
    vec(word, 0..12).prop_map(|words| words.concat())
}

fn route_noise() -> impl Strategy<Value = Vec<u8>> {
    noise(&[
        "/", "/", "/", ".", "..", "%2e", "%2F", "%5c", "%25", "%3F", "%3b", "%23", "%20", "%0a", "%41", "%", ";", "?",
        "#", "\\", "a", "Z", "é", " ", "\t", "://", "get ", "*", "{", "}", ":",
    ])
}

fn address_noise() -> impl Strategy<Value = Vec<u8>> {
    noise(&["10.0.0.1", "::", "::ffff:", "2001:DB8", ":", ":80", "[", "]", "%", "eth0", ",", " ", "/64", "0", "."])
}

fn address() -> impl Strategy<Value = IpAddr> {
    prop_oneof![
        any::<u32>().prop_map(|n| Ipv4Addr::from(n).into()),
        any::<u128>().prop_map(|n| Ipv6Addr::from(n).into())
    ]
}

fn spellings(address: IpAddr) -> Vec<String> {
    match address {
        IpAddr::V4(a) => {
            vec![a.to_string(), format!("::ffff:{a}"), format!("{a}:443"), format!(" [::FFFF:{a}]:1 ")]
        }
        IpAddr::V6(a) => {
            let in_full = a.segments().map(|segment| format!("{segment:04X}")).join(":");
            vec![a.to_string(), in_full, format!("[{a}]"), format!("[{a}]:1"), format!("{a}%1"), format!("[{a}%en0]:1")]
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_spelling_of_a_route_meets_its_rule_and_reaches_its_counter(
        segments in segments(),
        choices in vec(any::<u8>(), 16),
        method in "[pP][oO]st {1,2}",
    ) {
        let (plain, disguised) = (plainly(&segments), disguised(&segments, &choices));
        let set = set_of([
            ("any", json!({"key": ["route"]})),
            ("this", json!({"key": ["route"], "match": {"route": format!("POST {plain}")}})),
        ]);
        let counters = |pairs: &[(&str, &str)]| plan(&set, pairs).outcomes.iter().map(|outcome| outcome.op.key).collect::<Vec<_>>();
        let wanted = counters(&[("route", &format!("POST {plain}"))]);
        prop_assert_eq!(wanted.len(), 2);
        for found in [counters(&[("route", &format!("{method}{disguised}"))]), counters(&[("method", method.trim()), ("path", &disguised)])] {
            prop_assert!(wanted.iter().all(|counter| found.contains(counter)), "{}", disguised);
            // Only a `..`, or a `;` with a backslash, may be charged under its other readings too.
            let decoded = disguised.to_lowercase().replace("%2e", ".").replace("%5c", "\\");
            prop_assert!(decoded.contains("..") || decoded.contains(';') && decoded.contains('\\') || found == wanted, "{}", disguised);
        }
        prop_assert!(holds("path", "Prefix", &plain, &[("path", &format!("{plain}/more"))]), "{}", plain);
    }

    #[test]
    fn different_paths_stay_different(one in segments(), other in segments()) {
        prop_assert_eq!(normal("path", plainly(&one)) == normal("path", plainly(&other)), one == other);
    }

    #[test]
    fn a_pattern_matches_segment_by_segment(
        pattern in vec(select(&["a", "b", "{id}"][..]), 0..4),
        is_open: bool,
        path in vec("[ab]|ab", 0..5),
    ) {
        let is_long_enough = path.len() == pattern.len() || (is_open && path.len() > pattern.len());
        let wanted = is_long_enough && pattern.iter().zip(&path).all(|(own, sent)| own == sent || *own == "{id}");
        let pattern = format!("/{}{}", pattern.join("/"), if is_open { "/*" } else { "" });
        prop_assert_eq!(holds("route", "In", &pattern, &[("route", &format!("GET {}", plainly(&path)))]), wanted);
    }

    #[test]
    fn a_normal_route_has_no_other_spelling_left(route in route_noise()) {
        let once = Attribute::new("route", &route[..]);
        prop_assert_eq!(normal("route", once.value()), normal("route", &route));
        let path = &once.value()[once.value().iter().position(|&byte| byte == b'/').unwrap() + 1..];
        prop_assert!(!path.iter().any(u8::is_ascii_uppercase));
        prop_assert!(path.is_empty() || path.split(|&byte| byte == b'/').all(|part| !matches!(part, b"" | b"." | b"..")));
    }

    #[test]
    fn a_pattern_is_refused_or_matches_its_own_text(text in route_noise()) {
        let text = format!("/{}", String::from_utf8_lossy(&text).replace('\0', ""));
        if RoutePattern::parse(&text).is_ok() {
            prop_assert!(holds("route", "In", &text, &[("route", &format!("GET {}", text.trim()))]), "{:?}", text);
        }
    }

    #[test]
    fn every_spelling_of_an_address_is_the_same_caller(address in address(), host: u64) {
        let neighbour = match address {
            IpAddr::V6(address) => Ipv6Addr::from(address.to_bits() ^ u128::from(host)).into(),
            same => same,
        };
        let spellings = spellings(address);
        for text in &spellings {
            prop_assert_eq!(parse_address(text.as_bytes()), Some(address), "{}", text);
            prop_assert_eq!(normal("client_ip", text), normal("client_ip", neighbour.to_string()));
        }
        for range in &spellings[..2] {
            prop_assert!(parse_range(range).unwrap().contains(&address), "{}", range);
        }
    }

    #[test]
    fn a_normal_address_stays_as_it_is(text in address_noise()) {
        let once = Attribute::new("client_ip", &text[..]);
        prop_assert_eq!(normal("client_ip", once.value()), normal("client_ip", &text));
    }

    #[test]
    fn nothing_that_a_client_puts_before_its_address_changes_it(
        forged in address_noise(),
        client in address().prop_flat_map(|address| select(spellings(address))),
        proxies in vec(select(&["10.0.0.1", " ::ffff:10.9.9.9", "10.0.0.1:80 ", "[fd00::1]:80", ""][..]), 0..4),
    ) {
        let trusted = ["10.0.0.0/8", "fd00::/64"].map(|range| parse_range(range).unwrap());
        let is_trusted = trusted.iter().any(|range| range.contains(&parse_address(client.as_bytes()).unwrap()));
        let list = [&forged[..], b",", client.as_bytes(), b",", proxies.join(",").as_bytes()].concat();
        prop_assert!(is_trusted || forwarded_client(&list, &trusted) == Some(client.trim().as_bytes()));
    }
}
