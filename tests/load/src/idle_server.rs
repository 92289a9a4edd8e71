//! A RateLimitService that allows everything without reading it: the least that any server can cost.

use std::io::{self, Read};
use std::net::{TcpListener, TcpStream};

use rustix::event::{PollFd, PollFlags};

use crate::wire::{self, DATA, END_HEADERS, END_STREAM, HEADERS, Wire};

/// Serves on this thread until accepting fails.
pub fn serve_nothing(listener: &TcpListener) -> io::Result<()> {
    let headers = wire::header_block(&[(":status", "200"), ("content-type", "application/grpc")], false);
    let overall_code_ok = wire::grpc_message(&[0x08, 1]);
    let trailers = wire::header_block(&[("grpc-status", "0")], false);
    let answer = |wire: &mut Wire| {
        wire.receive(|frame, outbox| {
            if frame.ends_stream() {
                outbox.push(HEADERS, END_HEADERS, frame.stream, &headers);
                outbox.push(DATA, 0, frame.stream, &overall_code_ok);
                outbox.push(HEADERS, END_HEADERS | END_STREAM, frame.stream, &trailers);
            }
        })
    };

    let mut clients: Vec<Wire> = Vec::new();
    loop {
        let sockets = clients.iter().map(Wire::interest).chain([PollFd::new(listener, PollFlags::IN)]).collect();
        let mut readable = wire::wait(sockets, None).into_iter();
        clients.retain_mut(|wire| (readable.next() != Some(true) || answer(wire).is_ok()) && wire.flush().is_ok());
        if readable.next() == Some(true) {
            clients.extend(greet(listener.accept()?.0));
        }
    }
}

fn greet(mut socket: TcpStream) -> io::Result<Wire> {
    socket.read_exact(&mut [0; wire::PREFACE.len()])?;
    Wire::new(socket, &[])
}
