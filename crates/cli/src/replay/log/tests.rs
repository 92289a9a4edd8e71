use super::*;

pub(super) const COMBINED: &str =
    r#"192.0.2.1 - frank [10/Oct/2030:06:55:36 -0700] "POST /login?x=1 HTTP/1.1" 200 2326 "-" "curl/8 \"x\"""#;
pub(super) const ENVOY: &str = r#"[2030-10-10T13:55:36.310Z] "POST /login HTTP/2" 204 - 154 0 226 - "203.0.113.9, 10.0.0.7" "a "b" c" "id-1" "api.example" "10.0.2.1:80""#;
pub(super) const CADDY: &str = r#"{"ts":1917870936.5,"request":{"remote_ip":"192.0.2.1","method":"GET","uri":"/a","headers":{"X-Api-Key":["k1"]}},"status":200}"#;

pub(super) fn schema(wanted: &str, mapped: &[(&str, &str)], trusted: &[&str]) -> Schema {
    let mapped: Vec<_> = mapped.iter().map(|&(name, field)| (name.to_owned(), field.to_owned())).collect();
    let trusted = trusted.iter().map(|range| range.parse().unwrap()).collect();
    Schema::new(&wanted.split(' ').map(str::to_owned).collect(), &mapped, trusted)
}

/// The time and the attributes of a line, in words.
fn read(schema: &Schema, line: impl AsRef<[u8]>) -> Result<String, Unreadable> {
    let request = Parser::new(schema).parse(line.as_ref())?;
    let pairs = schema.attributes(&request).map(|(name, value)| format!(" {name}={}", String::from_utf8_lossy(value)));
    Ok(format!("{}{}", request.time, pairs.collect::<String>()))
}

#[test]
fn the_combined_format_is_read_with_its_zone_and_escapes() {
    let schema = schema("route client_ip api_key user_agent referer bytes", &[("api_key", "user")], &[]);
    assert_eq!(
        read(&schema, COMBINED).unwrap(),
        r#"2030-10-10T13:55:36Z api_key=frank bytes=2326 client_ip=192.0.2.1 method=POST path=/login?x=1 user_agent=curl/8 "x""#
    );
}

#[test]
fn the_common_format_a_virtual_host_and_an_empty_apache_user_are_read() {
    let schema = schema("client_ip host path user", &[], &[]);
    let tail = r#"[10/Oct/2030:13:55:36 +0000] "GET /a b" 200 -"#;
    let read = |head: &str| read(&schema, format!("{head} {tail}")).unwrap();
    assert_eq!(read("::1 - -"), "2030-10-10T13:55:36Z client_ip=::1 path=/a b");
    assert_eq!(read(r#"::1 - """#), "2030-10-10T13:55:36Z client_ip=::1 path=/a b");
    assert_eq!(
        read("a.example:443 ::1 - ann lee"),
        "2030-10-10T13:55:36Z client_ip=::1 host=a.example path=/a b user=ann lee"
    );
}

#[test]
fn a_forwarded_address_counts_only_behind_a_trusted_proxy() {
    let line = format!(r#"{COMBINED} "198.51.100.1, 203.0.113.9""#);
    assert_eq!(read(&schema("client_ip", &[], &[]), &line).unwrap(), "2030-10-10T13:55:36Z client_ip=192.0.2.1");
    let behind_proxy = schema("client_ip", &[], &["192.0.2.0/24"]);
    assert_eq!(read(&behind_proxy, &line).unwrap(), "2030-10-10T13:55:36Z client_ip=203.0.113.9");
}

#[test]
fn envoys_default_format_is_read_though_it_escapes_nothing() {
    assert_eq!(
        read(&schema("route client_ip host user_agent", &[], &["10.0.0.0/8"]), ENVOY).unwrap(),
        r#"2030-10-10T13:55:36.31Z client_ip=203.0.113.9 host=api.example method=POST path=/login user_agent=a "b" c"#
    );
}

#[test]
fn json_gives_nested_fields_numbers_and_the_first_of_a_list() {
    let schema = schema("route client_ip api_key status", &[("api_key", "request.headers.X-Api-Key")], &[]);
    assert_eq!(
        read(&schema, CADDY).unwrap(),
        "2030-10-10T13:55:36.5Z api_key=k1 client_ip=192.0.2.1 method=GET path=/a status=200"
    );
}

#[test]
fn the_client_behind_a_proxy_is_found_where_each_server_logs_it() {
    for line in [
        r#"{"ts":1917870936,"request":{"remote_ip":"10.0.0.1","headers":{"X-Forwarded-For":["192.0.2.1"]}}}"#,
        r#"{"time":1917870936,"ClientHost":"198.51.100.1, 192.0.2.1, 10.0.0.2"}"#,
        r#"192.0.2.1 10.0.0.1 - - [10/Oct/2030:13:55:36 +0000] "GET / HTTP/1.1" 200 2"#,
    ] {
        let found = read(&schema("client_ip", &[], &["10.0.0.0/8"]), line);
        assert_eq!(found.unwrap(), "2030-10-10T13:55:36Z client_ip=192.0.2.1", "{line}");
    }
}

#[test]
fn json_gives_the_request_as_it_arrived_and_when() {
    for line in [
        r#"{"time":1917870937,"msec":"1917870936.100","request":"POST /login HTTP/1.1","uri":"/index.php"}"#,
        r#"{"time":1917870937,"StartUTC":"2030-10-10T13:55:36.1Z","RequestMethod":"POST","RequestPath":"/login"}"#,
        r#"{"start_time":"2030-10-10T13:55:36.1Z","method":"POST","x-envoy-origin-path":"/login"}"#,
    ] {
        assert_eq!(read(&schema("route", &[], &[]), line).unwrap(), "2030-10-10T13:55:36.1Z method=POST path=/login");
    }
}

#[test]
fn json_with_bytes_that_are_not_utf8_is_still_a_request() {
    let line = b"{\"time\": 1917870936, \"plan\": \"free\", \"agent\": \"\xff\"}";
    assert_eq!(read(&schema("plan", &[], &[]), line).unwrap(), "2030-10-10T13:55:36Z plan=free");
}

#[test]
fn every_spelling_of_a_time_gives_the_same_moment() {
    let spellings = [
        "1917870936",
        "1917870936000",
        "\"1917870936.000\"",
        "1917870936000000000",
        "\"2030-10-10T15:55:36+02:00\"",
        "\"2030-10-10 13:55:36Z\"",
        "\"10/Oct/2030:13:55:36 +0000\"",
    ];
    for time in spellings {
        let line = format!(r#"{{"when": {time}, "time": 0.25}}"#);
        assert_eq!(read(&schema("plan", &[("time", "when")], &[]), line).unwrap(), "2030-10-10T13:55:36Z", "{time}");
    }
}

#[test]
fn a_line_that_cannot_be_read_says_why() {
    let why = |line: &str| read(&schema("route", &[], &[]), line).unwrap_err();
    assert_eq!(why("2030/10/10 13:55:36 [error] 7#7: upstream timed out"), Unreadable::UnknownFormat);
    assert_eq!(why(&format!("{COMBINED}\r{COMBINED}")), Unreadable::LoneReturn);
    assert_eq!(why(&CADDY.replace(r#""ts""#, r#""logger":"http.log.error","ts""#)), Unreadable::NoRequest);
    assert_eq!(why(r#"{"log": "started", "time": "2030-10-10T13:55:36Z"}"#), Unreadable::NoRequest);
    assert_eq!(why(&CADDY[..50]), Unreadable::UnknownFormat);
    assert_eq!(why(r#"{"time": "2030-10-10T13:55:36"}"#), Unreadable::NoTime);
    assert_eq!(why(&COMBINED.replace("POST /login?x=1 HTTP/1.1", r"\x16\x03\x01")), Unreadable::NoRequest);
    assert_eq!(why(&ENVOY.replace("POST /login HTTP/2", "- - -")), Unreadable::NoRequest);
}

#[test]
fn text_before_the_clients_address_is_refused_rather_than_taken_for_it() {
    for prefix in ["Oct 10 13:55:36 web nginx: ", "nginx-1  | ", "2030-10-10T13:55:36Z stdout F ", "::1, ::2, "] {
        let line = format!("{prefix}{COMBINED}");
        assert_eq!(read(&schema("client_ip", &[], &[]), line), Err(Unreadable::NoClient), "{prefix}");
    }
}

#[test]
fn a_quote_in_a_path_or_a_forwarded_address_does_not_hide_a_request_from_envoys_format() {
    let line = ENVOY.replace("/login", "/login?\"").replace("203.0.113.9", "x\"y, 203.0.113.9");
    assert_eq!(
        read(&schema("client_ip path", &[], &["10.0.0.0/8"]), line).unwrap(),
        "2030-10-10T13:55:36.31Z client_ip=203.0.113.9 path=/login?\""
    );
}
