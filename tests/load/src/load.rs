//! What to send, where, and how fast.

use std::io;
use std::net::SocketAddr;
use std::num::NonZeroU64;
use std::time::{Duration, Instant};

use crate::caller::Caller;
use crate::{Outcome, wire};

/// Wherever a message holds this, each call has its key there, as that many digits.
pub const KEY_PLACEHOLDER: &str = "########";

/// How long a server may take to greet us, and to answer the last calls.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Service {
    RateLimit,
    ExtAuthz,
}

impl Service {
    pub(crate) fn headers(self) -> [(&'static str, &'static str); 6] {
        let path = match self {
            Self::RateLimit => "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit",
            Self::ExtAuthz => "/envoy.service.auth.v3.Authorization/Check",
        };
        [
            (":method", "POST"),
            (":scheme", "http"),
            (":path", path),
            (":authority", "limiter"),
            ("content-type", "application/grpc"),
            ("te", "trailers"),
        ]
    }

    /// Reads the verdict, which is field 1 of either answer and so comes first.
    pub(crate) fn allows(self, answer: &[u8]) -> Option<bool> {
        match (self, answer) {
            (Self::RateLimit, [0x08, 1, ..]) | (Self::ExtAuthz, [0x0a, 0, ..]) => Some(true),
            (Self::RateLimit, [0x08, 2, ..]) | (Self::ExtAuthz, [0x0a, _, 0x08, 1..=16, ..]) => Some(false),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Keys {
    /// Drawn evenly from this many.
    Random(u64),
    /// Each call has a new one.
    Sequential,
}

#[derive(Clone, Debug)]
pub struct Load {
    /// One connection to each. Calls take turns among them, so an address that is listed twice gets a double share.
    pub connections: Vec<SocketAddr>,
    /// The most calls in flight on one connection.
    pub in_flight: usize,
    pub service: Service,
    /// The request, as protobuf.
    pub message: Vec<u8>,
    pub keys: Keys,
    /// Calls a second (open loop: latency counts from when a call was due). `None` sends whenever there is room.
    pub rate: Option<f64>,
    /// Sending ends after this time or after `max_calls`.
    pub duration: Duration,
    pub max_calls: u64,
}

impl Load {
    /// Blocks until every call is answered. Losing a connection is an error.
    pub fn run(&self) -> io::Result<Outcome> {
        // The kernel would otherwise wake us 50 µs late, which an open loop counts as latency.
        rustix::thread::set_current_timer_slack(NonZeroU64::new(1_000))?;
        let mut outcome = Outcome::default();
        let mut callers = self.connect(&mut outcome)?;
        let mut request = Request::new(&self.message)?;
        let mut random = fastrand::Rng::new();
        let (start, mut sent, mut turn) = (Instant::now(), 0, 0);
        loop {
            let now = Instant::now();
            let sending = |sent| sent < self.max_calls && now - start < self.duration;
            if !sending(sent) && (callers.iter().all(Caller::is_idle) || now - start > self.duration + PATIENCE) {
                outcome.finish(sent, now - start);
                return Ok(outcome);
            }
            let (mut pause, mut full) = (Duration::from_millis(20), 0);
            while sending(sent) && full < callers.len() {
                let due = self.rate.map_or(now, |rate| start + Duration::from_secs_f64(sent as f64 / rate));
                if due > now {
                    pause = due - now;
                    break;
                }
                turn = (turn + 1) % callers.len();
                if !callers[turn].has_room_for(&request.bytes) {
                    full += 1;
                    continue;
                }
                request.set_key(match self.keys {
                    Keys::Random(count) => random.u64(..count),
                    Keys::Sequential => sent,
                });
                callers[turn].call(&request.bytes, due);
                (sent, full) = (sent + 1, 0);
            }
            exchange(&mut callers, pause, &mut outcome)?;
        }
    }

    fn connect(&self, outcome: &mut Outcome) -> io::Result<Vec<Caller>> {
        let connect = |&address| Caller::connect(address, self.service, self.in_flight);
        let mut callers = self.connections.iter().map(connect).collect::<io::Result<Vec<_>>>()?;
        let start = Instant::now();
        while !callers.iter().all(Caller::is_greeted) {
            if start.elapsed() > PATIENCE {
                return Err(io::Error::other("the server does not speak HTTP/2 without TLS"));
            }
            exchange(&mut callers, PATIENCE, outcome)?;
        }
        Ok(callers)
    }
}

fn exchange(callers: &mut [Caller], timeout: Duration, outcome: &mut Outcome) -> io::Result<()> {
    callers.iter_mut().try_for_each(|caller| caller.wire.flush())?;
    let readable = wire::wait(callers.iter().map(|caller| caller.wire.interest()).collect(), Some(timeout));
    callers
        .iter_mut()
        .zip(readable)
        .filter(|(_, readable)| *readable)
        .try_for_each(|(caller, _)| caller.receive(outcome))
}

/// A message that is encoded once, and whose key is overwritten for each call.
struct Request {
    bytes: Vec<u8>,
    key_offsets: Vec<usize>,
}

impl Request {
    fn new(message: &[u8]) -> io::Result<Self> {
        let bytes = wire::grpc_message(message);
        if bytes.len() > wire::MAX_PAYLOAD {
            return Err(io::Error::other("the request does not fit one frame of 16 KiB"));
        }
        // From the end, because the length byte before a placeholder can be a `#` too.
        let (mut key_offsets, mut rest) = (Vec::new(), &bytes[..]);
        while let Some(offset) =
            rest.windows(KEY_PLACEHOLDER.len()).rposition(|part| part == KEY_PLACEHOLDER.as_bytes())
        {
            key_offsets.push(offset);
            rest = &rest[..offset];
        }
        Ok(Self { bytes, key_offsets })
    }

    fn set_key(&mut self, mut key: u64) {
        let mut digits = [0; KEY_PLACEHOLDER.len()];
        for digit in digits.iter_mut().rev() {
            (*digit, key) = (b'0' + (key % 10) as u8, key / 10);
        }
        for &offset in &self.key_offsets {
            self.bytes[offset..][..digits.len()].copy_from_slice(&digits);
        }
    }
}
