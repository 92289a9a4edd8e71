//! One client connection and its calls in flight.

use std::collections::VecDeque;
use std::io;
use std::net::{SocketAddr, TcpStream};
use std::time::Instant;

use crate::wire::{self, DATA, END_HEADERS, END_STREAM, Frame, HEADERS, RST_STREAM, SETTINGS, WINDOW_UPDATE, Wire};
use crate::{Outcome, Service};

const MAX_CONCURRENT_STREAMS: [u8; 2] = [0, 3];

struct Call {
    due: Instant,
    allowed: Option<bool>,
}

pub struct Caller {
    pub wire: Wire,
    service: Service,
    repeated_headers: Vec<u8>,
    /// By stream, from `oldest_stream` on. An answered call leaves a gap until the older ones are answered too.
    calls: VecDeque<Option<Call>>,
    oldest_stream: u32,
    in_flight: usize,
    max_in_flight: usize,
    window: usize,
    greeted: bool,
}

impl Caller {
    pub fn connect(address: SocketAddr, service: Service, max_in_flight: usize) -> io::Result<Self> {
        Ok(Self {
            wire: Wire::new(TcpStream::connect(address)?, wire::PREFACE)?,
            service,
            repeated_headers: wire::repeated_header_block(service.headers().len()),
            calls: VecDeque::new(),
            oldest_stream: 1,
            in_flight: 0,
            max_in_flight,
            window: wire::FIRST_WINDOW as usize,
            greeted: false,
        })
    }

    /// Whether the server has sent its settings.
    pub fn is_greeted(&self) -> bool {
        self.greeted
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight == 0
    }

    pub fn has_room_for(&self, message: &[u8]) -> bool {
        self.in_flight < self.max_in_flight && self.window >= message.len()
    }

    pub fn call(&mut self, message: &[u8], due: Instant) {
        let stream = self.oldest_stream + 2 * self.calls.len() as u32;
        if stream == 1 {
            self.wire.outbox.push(HEADERS, END_HEADERS, stream, &wire::header_block(&self.service.headers(), true));
        } else {
            self.wire.outbox.push(HEADERS, END_HEADERS, stream, &self.repeated_headers);
        }
        self.wire.outbox.push(DATA, END_STREAM, stream, message);
        self.window -= message.len();
        self.in_flight += 1;
        self.calls.push_back(Some(Call { due, allowed: None }));
    }

    pub fn receive(&mut self, outcome: &mut Outcome) -> io::Result<()> {
        let mut arrived = None;
        self.wire.receive(|frame, _| match frame {
            Frame { kind: WINDOW_UPDATE, stream: 0, payload: &[a, b, c, d], .. } => {
                self.window += u32::from_be_bytes([a, b, c, d]) as usize;
            }
            Frame { kind: SETTINGS, payload, .. } => {
                self.greeted = true;
                for &[id @ .., a, b, c, d] in payload.as_chunks::<6>().0 {
                    if id == MAX_CONCURRENT_STREAMS {
                        self.max_in_flight = self.max_in_flight.min(u32::from_be_bytes([a, b, c, d]) as usize);
                    }
                }
            }
            Frame { kind: DATA | HEADERS | RST_STREAM, .. } => {
                let index = frame.stream.checked_sub(self.oldest_stream).map(|offset| offset as usize / 2);
                let Some(slot) = index.and_then(|index| self.calls.get_mut(index)) else { return };
                let Some(call) = slot else { return };
                if frame.kind == DATA && call.allowed.is_none() {
                    call.allowed =
                        frame.payload.get(wire::GRPC_PREFIX..).and_then(|answer| self.service.allows(answer));
                }
                if frame.ends_stream() || frame.kind == RST_STREAM {
                    let arrived = *arrived.get_or_insert_with(Instant::now);
                    outcome.record(call.allowed.filter(|_| frame.ends_stream()), arrived - call.due);
                    *slot = None;
                    self.in_flight -= 1;
                }
            }
            _ => {}
        })?;
        while self.calls.pop_front_if(|call| call.is_none()).is_some() {
            self.oldest_stream += 2;
        }
        Ok(())
    }
}
