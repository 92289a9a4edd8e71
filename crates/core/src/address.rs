//! Hosts and client addresses: how they are read, grouped and found behind proxies.

use std::net::{IpAddr, SocketAddr};

use ipnet::{IpNet, Ipv6Net};

/// Reads an address with or without a port, brackets or a zone. IPv4 mapped into IPv6 is IPv4.
pub fn parse_address(text: &[u8]) -> Option<IpAddr> {
    let text = str::from_utf8(text.trim_ascii()).ok()?;
    let address = text.parse().ok().or_else(|| text.parse().ok().as_ref().map(SocketAddr::ip));
    let address = address.or_else(|| text.trim_start_matches('[').split(['%', ']']).next()?.parse().ok());
    address.as_ref().map(IpAddr::to_canonical)
}

/// What one caller holds: an IPv4 address, or a whole IPv6 /64.
pub(crate) fn caller_of(address: IpAddr) -> String {
    match address {
        IpAddr::V4(address) => address.to_string(),
        IpAddr::V6(address) => Ipv6Net::new_assert(address, 64).trunc().to_string(),
    }
}

/// `api.example.com.:443` is `api.example.com` to a gateway, and so it must be to a rule.
pub(crate) fn without_port_and_root(host: &[u8]) -> &[u8] {
    let mut name = match host.iter().rposition(|byte| !byte.is_ascii_digit()).map(|at| host.split_at(at)) {
        // The last group of an IPv6 address without brackets is no port.
        Some((name, [b':', ..])) if name.starts_with(b"[") || !name.contains(&b':') => name,
        _ => host,
    };
    while let [rest @ .., b'.'] = name {
        name = rest;
    }
    name
}

/// Reads a CIDR range, or one address. As with addresses, IPv4 mapped into IPv6 is IPv4.
pub fn parse_range(text: &str) -> Result<IpNet, String> {
    let range = text.trim().parse().or_else(|_| text.trim().parse::<IpAddr>().map(IpNet::from)).map_err(|_| {
        format!("{text:.64?} is not an address range; write it like \"10.0.0.0/8\" or \"2001:db8::/32\"")
    })?;
    Ok(match (range, range.network().to_canonical()) {
        (IpNet::V6(range), mapped @ IpAddr::V4(_)) => IpNet::new_assert(mapped, range.prefix_len() - 96),
        _ => range,
    })
}

/// The client in an `X-Forwarded-For` list: the first entry from the right that is not a trusted proxy.
/// Whatever stands further left came from the client, and proves nothing.
pub fn forwarded_client<'a>(forwarded_for: &'a [u8], trusted_proxies: &[IpNet]) -> Option<&'a [u8]> {
    let mut client = None;
    for entry in forwarded_for.rsplit(|&byte| byte == b',').map(<[u8]>::trim_ascii).filter(|entry| !entry.is_empty()) {
        client = Some(entry);
        if !trusted_proxies.iter().any(|range| parse_address(entry).is_some_and(|address| range.contains(&address))) {
            break;
        }
    }
    client
}
