//! HTTP/2 frames on a non-blocking socket.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};

pub const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
pub const MAX_PAYLOAD: usize = 16_384;
pub const GRPC_PREFIX: usize = 5;
pub const FIRST_WINDOW: u32 = 65_535;

pub const DATA: u8 = 0;
pub const HEADERS: u8 = 1;
pub const RST_STREAM: u8 = 3;
pub const SETTINGS: u8 = 4;
const PING: u8 = 6;
pub const WINDOW_UPDATE: u8 = 8;

pub const END_STREAM: u8 = 1;
const ACK: u8 = 1;
pub const END_HEADERS: u8 = 4;

const HEAD: usize = 9;
const LARGE_WINDOW: u32 = 1 << 30;

pub struct Frame<'a> {
    pub kind: u8,
    pub flags: u8,
    pub stream: u32,
    pub payload: &'a [u8],
}

impl Frame<'_> {
    pub fn ends_stream(&self) -> bool {
        matches!(self.kind, DATA | HEADERS) && self.flags & END_STREAM != 0
    }
}

/// Frames that wait to be written.
pub struct Outbox(Vec<u8>);

impl Outbox {
    pub fn push(&mut self, kind: u8, flags: u8, stream: u32, payload: &[u8]) {
        let [_, a, b, c] = (payload.len() as u32).to_be_bytes();
        let [d, e, f, g] = stream.to_be_bytes();
        self.0.extend_from_slice(&[a, b, c, kind, flags, d, e, f, g]);
        self.0.extend_from_slice(payload);
    }
}

/// Answers SETTINGS and PING, and keeps the peer's window open.
pub struct Wire {
    socket: TcpStream,
    pub outbox: Outbox,
    inbox: Vec<u8>,
    filled: usize,
    data_since_update: u32,
}

impl Wire {
    pub fn new(socket: TcpStream, greeting: &[u8]) -> io::Result<Self> {
        socket.set_nodelay(true)?;
        socket.set_nonblocking(true)?;
        let mut outbox = Outbox(greeting.to_vec());
        outbox.push(SETTINGS, 0, 0, &[]);
        outbox.push(WINDOW_UPDATE, 0, 0, &LARGE_WINDOW.to_be_bytes());
        let mut wire = Self { socket, outbox, inbox: vec![0; 4 * MAX_PAYLOAD], filled: 0, data_since_update: 0 };
        wire.flush()?;
        Ok(wire)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        if !self.outbox.0.is_empty() {
            match self.socket.write(&self.outbox.0) {
                Ok(written) => drop(self.outbox.0.drain(..written)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    pub fn interest(&self) -> PollFd<'_> {
        PollFd::new(&self.socket, if self.outbox.0.is_empty() { PollFlags::IN } else { PollFlags::IN | PollFlags::OUT })
    }

    /// Reads once, and hands over each frame that is complete.
    pub fn receive(&mut self, mut handle: impl FnMut(Frame, &mut Outbox)) -> io::Result<()> {
        match self.socket.read(&mut self.inbox[self.filled..]) {
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            Ok(read) => self.filled += read,
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Err(error),
        }
        let mut unread = &self.inbox[..self.filled];
        while let Some((&[a, b, c, kind, flags, d, e, f, g], rest)) = unread.split_first_chunk::<HEAD>()
            && let Some((payload, rest)) = rest.split_at_checked(u32::from_be_bytes([0, a, b, c]) as usize)
        {
            match kind {
                SETTINGS if flags & ACK == 0 => self.outbox.push(SETTINGS, ACK, 0, &[]),
                PING if flags & ACK == 0 => self.outbox.push(PING, ACK, 0, payload),
                DATA => self.data_since_update += payload.len() as u32,
                _ => {}
            }
            handle(Frame { kind, flags, stream: u32::from_be_bytes([d, e, f, g]), payload }, &mut self.outbox);
            unread = rest;
        }
        let consumed = self.filled - unread.len();
        self.inbox.copy_within(consumed..self.filled, 0);
        self.filled -= consumed;
        if self.data_since_update > LARGE_WINDOW / 2 {
            self.outbox.push(WINDOW_UPDATE, 0, 0, &std::mem::take(&mut self.data_since_update).to_be_bytes());
        }
        Ok(())
    }
}

/// Waits, and says for each socket whether it is worth reading.
pub fn wait(mut sockets: Vec<PollFd>, timeout: Option<Duration>) -> Vec<bool> {
    let timeout = timeout.map(|timeout| Timespec::try_from(timeout).unwrap());
    rustix::io::retry_on_intr(|| rustix::event::poll(&mut sockets, timeout.as_ref())).unwrap();
    sockets.iter().map(|socket| !socket.revents().difference(PollFlags::OUT).is_empty()).collect()
}

/// An HPACK block that spells out `fields`. `indexing` also adds them to the peer's table.
pub fn header_block(fields: &[(&str, &str)], indexing: bool) -> Vec<u8> {
    let mut block = Vec::new();
    for (name, value) in fields {
        block.push(if indexing { 0x40 } else { 0 });
        for text in [name, value] {
            assert!(text.len() < 127, "a length that fits one byte");
            block.push(text.len() as u8);
            block.extend_from_slice(text.as_bytes());
        }
    }
    block
}

/// An HPACK block that repeats the last `count` fields added to the peer's table.
pub fn repeated_header_block(count: usize) -> Vec<u8> {
    const NEWEST_ENTRY: u8 = 62;
    (0..count as u8).rev().map(|age| 0x80 | (NEWEST_ENTRY + age)).collect()
}

/// A protobuf message with gRPC's prefix.
pub fn grpc_message(message: &[u8]) -> Vec<u8> {
    [&[0], &(message.len() as u32).to_be_bytes()[..], message].concat()
}
