//! The combined format of nginx and Apache, and Envoy's default.

use std::borrow::Cow;
use std::net::IpAddr;

use memchr::{memchr, memchr_iter, memchr2, memrchr};
use weir_core::parse_address;

use super::{Fields, Unreadable};

/// `192.0.2.1 - frank [10/Oct/2030:13:55:36 +0000] "GET / HTTP/1.1" 200 2326 "referer" "agent"`. The last two may be
/// absent, `X-Forwarded-For` may follow them, and that or a virtual host may stand first.
pub(super) fn read_combined<'a>(line: &'a [u8], fields: &mut Fields<'a>) -> Result<(), Unreadable> {
    let head = read_from_the_time(line, fields).ok_or(Unreadable::UnknownFormat)?;
    read_client(head, fields).ok_or(Unreadable::NoClient)
}

/// A prefix from syslog or a container runtime must not pass for the client, or all callers would be one.
fn read_client<'a>(head: &'a [u8], fields: &mut Fields<'a>) -> Option<()> {
    let (first, rest) = split(head, b' ')?;
    let (second, rest) = split(rest, b' ')?;
    let (address, user) = if second == b"-" {
        (first, rest)
    } else if parse_address(second).is_some() && !first.ends_with(b",") {
        match str::from_utf8(first).is_ok_and(|first| first.parse::<IpAddr>().is_ok()) {
            true => fields.offer("x_forwarded_for", || first.into()),
            false => fields.offer("host", || split_last(first, b':').map_or(first, |(host, _port)| host).into()),
        }
        (second, split(rest, b' ')?.1)
    } else {
        parse_address(first).map(|_| (first, rest))?
    };
    fields.offer("remote_addr", || address.into());
    // Apache writes an empty user as a pair of quotes.
    fields.offer("user", || if user == b"\"\" " { Cow::default() } else { unescape(user.trim_ascii_end()) });
    Some(())
}

/// Returns what stands before the time.
fn read_from_the_time<'a>(line: &'a [u8], fields: &mut Fields<'a>) -> Option<&'a [u8]> {
    let quote = memchr_iter(b'"', line).find(|&at| line[..at].ends_with(b"] "))?;
    let ((head, time), rest) = (split_last(&line[..quote - 2], b'[')?, &line[quote + 1..]);
    let (request, rest) = until_quote(rest)?;
    let (status, rest) = split(rest.strip_prefix(b" ")?, b' ').filter(|(status, _)| is_number(status))?;
    let (bytes, mut rest) = split(rest, b' ').unwrap_or((rest, b""));
    for (name, value) in [("time", time), ("status", status), ("bytes", bytes)] {
        fields.offer(name, || value.into());
    }
    fields.offer("request", || unescape(request));
    for name in ["referer", "user_agent", "x_forwarded_for"] {
        let Some((value, after)) = rest.strip_prefix(b"\"").and_then(until_quote) else { break };
        fields.offer(name, || unescape(value));
        rest = after.trim_ascii_start();
    }
    Some(head)
}

/// `[time] "GET / HTTP/1.1" 200 flags received sent duration upstream_time "forwarded for" "agent" "id" "host" "peer"`.
/// Envoy escapes nothing, so the user agent is whatever the fields on both sides of it leave.
pub(super) fn read_envoy<'a>(line: &'a [u8], fields: &mut Fields<'a>) -> Option<()> {
    let (time, rest) = split(&line[1..], b']')?;
    let (request, rest) = quoted(rest.strip_prefix(b" ")?, |after| matches!(after, [b' ', b'0'..=b'9' | b'-', ..]))?;
    let mut rest = &rest[1..];
    for name in ["status", "response_flags", "bytes_received", "bytes", "duration", "upstream_service_time"] {
        let value;
        (value, rest) = split(rest, b' ').filter(|(value, _)| name == "response_flags" || is_number(value))?;
        fields.offer(name, || value.into());
    }
    let (forwarded_for, mut rest) = quoted(rest, |after| after.starts_with(b" \""))?;
    for name in ["upstream_host", "host", "request_id"] {
        let value;
        (rest, value) = split_last(rest.strip_suffix(b"\"")?, b'"')?;
        rest = rest.strip_suffix(b" ")?;
        fields.offer(name, || value.into());
    }
    let user_agent = rest.strip_prefix(b" \"")?.strip_suffix(b"\"")?;
    let request = if request.starts_with(b"- ") { b"" } else { request };
    for (name, value) in
        [("time", time), ("request", request), ("x_forwarded_for", forwarded_for), ("user_agent", user_agent)]
    {
        fields.offer(name, || value.into());
    }
    Some(())
}

/// The quoted text at the start, which may hold quotes of its own, and what follows it.
fn quoted(text: &[u8], may_follow: impl Fn(&[u8]) -> bool) -> Option<(&[u8], &[u8])> {
    let text = text.strip_prefix(b"\"")?;
    memchr_iter(b'"', text).map(|at| (&text[..at], &text[at + 1..])).find(|(_, after)| may_follow(after))
}

pub(super) fn split(text: &[u8], at: u8) -> Option<(&[u8], &[u8])> {
    memchr(at, text).map(|at| (&text[..at], &text[at + 1..]))
}

pub(super) fn split_last(text: &[u8], at: u8) -> Option<(&[u8], &[u8])> {
    memrchr(at, text).map(|at| (&text[..at], &text[at + 1..]))
}

fn is_number(text: &[u8]) -> bool {
    text == b"-" || (!text.is_empty() && text.iter().all(u8::is_ascii_digit))
}

/// Splits at the first quote that has no backslash before it.
fn until_quote(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut at = 0;
    loop {
        at += memchr2(b'"', b'\\', text.get(at..)?)?;
        if text[at] == b'"' {
            return Some((&text[..at], &text[at + 1..]));
        }
        at += 2;
    }
}

/// nginx writes `\x22`. Apache writes that for bytes, but `\"`, `\\`, `\n` and `\t` for those.
fn unescape(mut text: &[u8]) -> Cow<'_, [u8]> {
    let mut plain = Vec::new();
    while let Some((before, escape)) = split(text, b'\\') {
        let digits = |digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
        let byte;
        (byte, text) = match escape {
            [b'x', ..] => escape.get(1..3).and_then(digits).map_or((b'\\', escape), |byte| (byte, &escape[3..])),
            [b'n', rest @ ..] => (b'\n', rest),
            [b't', rest @ ..] => (b'\t', rest),
            [same @ (b'"' | b'\\'), rest @ ..] => (*same, rest),
            _ => (b'\\', escape),
        };
        plain.extend(before);
        plain.push(byte);
    }
    if plain.is_empty() { text.into() } else { [&plain, text].concat().into() }
}
