//! Headers that a client has forged, as each kind of gateway passes them on.

use std::net::Ipv4Addr;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;

fn forged_line() -> impl Strategy<Value = Vec<u8>> {
    let words = select(&["10.0.0.9", "198.51.100.1", ",", ", ", " ", "\t", "unknown", "[", "::1", "\"", "%"][..]);
    vec(prop_oneof![4 => words.prop_map(Vec::from), 1 => vec(any::<u8>(), 1)], 0..6).prop_map(|words| words.concat())
}

/// One attribute of a request that has only these lines of `header`.
fn read(reader: &HeaderReader, request: &Proxied, header: &str, lines: &[Vec<u8>], name: &str) -> Option<Vec<u8>> {
    let lines = |wanted| lines.iter().map(Vec::as_slice).filter(move |_| wanted == header);
    Some(reader.read(request, lines).ok()?.get(name)?.value().to_vec())
}

const NOTHING: Proxied = Proxied { method: b"", path: b"", host: b"", peer: b"" };

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_forwarded_line_of_a_clients_own_changes_its_address(
        mut lines in vec(forged_line(), 0..3),
        client in (11u32 << 24..).prop_map(|bits| Ipv4Addr::from(bits).to_string()),
        proxies in vec(select(&["10.0.0.1", "10.0.0.2:443", "::ffff:10.0.0.3"][..]), 0..3),
        starts_a_line: [bool; 3],
        gateway_names_its_peer: bool,
    ) {
        let trusted = if proxies.is_empty() { Vec::new() } else { vec!["10.0.0.0/8".parse().unwrap()] };
        let mut hops: Vec<_> = std::iter::once(client.as_str()).chain(proxies).collect();
        let peer = hops.pop_if(|_| gateway_names_its_peer).unwrap_or_default().as_bytes();
        for (hop, starts_a_line) in hops.into_iter().zip(starts_a_line) {
            match lines.last_mut().filter(|_| !starts_a_line) {
                Some(line) => line.extend(format!(", {hop}").bytes()),
                None => lines.push(hop.into()),
            }
        }
        let (reader, request) = (HeaderReader::new(Vec::new(), trusted), Proxied { peer, ..NOTHING });
        prop_assert_eq!(read(&reader, &request, "x-forwarded-for", &lines, CLIENT_IP), Some(client.as_bytes().to_vec()));
    }

    #[test]
    fn a_key_is_counted_only_if_all_its_lines_agree(lines in vec(select(&["a", "A", "a,a", ""][..]).prop_map(Vec::from), 1..4)) {
        let agreed = Some(lines[0].clone()).filter(|first| !first.is_empty() && lines.iter().all(|line| line == first));
        prop_assert_eq!(read(&HeaderReader::new(Vec::new(), Vec::new()), &NOTHING, "x-api-key", &lines, "api_key"), agreed);
    }

    #[test]
    fn every_spelling_of_a_host_is_one_host(name in r"[aB1]{1,3}(\.[aB1]{1,3}){0,3}|\[::[aB1]\]", end in r"\.?(:[0-9]{0,5})?") {
        let host = format!("{name}{end}");
        let request = Proxied { host: host.as_bytes(), ..NOTHING };
        let found = read(&HeaderReader::new(Vec::new(), Vec::new()), &request, "", &[], "host");
        prop_assert_eq!(found, Some(name.to_ascii_lowercase().into_bytes()));
    }
}
