//! Ports that no other test, in this process or another, is given.

use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::ops::Range;
use std::sync::Mutex;

/// Below Linux's ephemeral ports, so that no outgoing connection takes one while its server is down.
const PORTS: Range<u16> = 12_000..32_000;
const BLOCK: u16 = 50;

struct Claimed {
    /// A block is ours while we hold the UDP port of its first number.
    claims: Vec<UdpSocket>,
    unused: Range<u16>,
}

static CLAIMED: Mutex<Claimed> = Mutex::new(Claimed { claims: Vec::new(), unused: 0..0 });

/// A TCP port on loopback that stays reserved until this process ends, so a server can restart on it.
pub fn free_port() -> u16 {
    let mut claimed = CLAIMED.lock().unwrap();
    loop {
        if let Some(port) = claimed.unused.find(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok()) {
            return port;
        }
        let (first, claim) = PORTS
            .step_by(BLOCK.into())
            .find_map(|first| Some((first, UdpSocket::bind((Ipv4Addr::LOCALHOST, first)).ok()?)))
            .expect("a free block of ports");
        claimed.claims.push(claim);
        claimed.unused = first..first + BLOCK;
    }
}
