//! Shows on standard error how far a replay has come.

use std::io::{self, IsTerminal, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use crate::output::grouped;

pub struct Progress {
    /// `None` once a source has no known size.
    total_bytes: Option<u64>,
    read_bytes: Arc<AtomicU64>,
    is_terminal: bool,
    started: Instant,
    shown: Option<Instant>,
}

impl Progress {
    pub fn new() -> Self {
        let is_terminal = io::stderr().is_terminal();
        Self { total_bytes: Some(0), read_bytes: Arc::default(), is_terminal, started: Instant::now(), shown: None }
    }

    pub fn watch<R: Read>(&mut self, source: R, size: Option<u64>) -> impl Read + use<R> {
        self.total_bytes = self.total_bytes.zip(size).map(|(total, size)| total + size);
        Counted { source, bytes: self.read_bytes.clone() }
    }

    /// A terminal gets one line that is rewritten, and a CI log a new line now and then.
    pub fn show(&mut self, lines: u64) {
        let interval = Duration::from_millis(if self.is_terminal { 200 } else { 5000 });
        if self.shown.unwrap_or(self.started).elapsed() < interval {
            return;
        }
        self.shown = Some(Instant::now());
        let read = self.read_bytes.load(Ordering::Relaxed);
        let share = self.total_bytes.map(|total| format!("{}%, ", (read * 100 / total.max(1)).min(100)));
        let rate = grouped((lines as f64 / self.started.elapsed().as_secs_f64()) as u64);
        let text = format!("{}{} lines, {rate} a second", share.unwrap_or_default(), grouped(lines));
        if self.is_terminal { eprint!("\r{text}\x1b[K") } else { eprintln!("{text}") }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.is_terminal && self.shown.is_some() {
            eprint!("\r\x1b[K");
        }
    }
}

struct Counted<R> {
    source: R,
    bytes: Arc<AtomicU64>,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.source.read(buffer).inspect(|&read| _ = self.bytes.fetch_add(read as u64, Ordering::Relaxed))
    }
}
