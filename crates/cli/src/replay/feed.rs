//! Streams the requests of several logs in the order of their times.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use anyhow::Context;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use jiff::Timestamp;

use super::log::{Parser, Request, Schema, Unreadable};
use super::progress::Progress;

const MAX_LINE_BYTES: u64 = 256 << 10;
const BUFFER_BYTES: usize = 64 << 10;
/// A server logs a request when it ends, so lines are somewhat out of order. This many wait to be sorted.
const SORTED_LINES: usize = 100_000;
const SORTED_BYTES: usize = 64 << 20;
const BATCH_LINES: usize = 1024;
const GZIP_MAGIC: u8 = 0x1f;

#[derive(Default)]
pub struct Summary {
    /// Blank lines are not counted.
    pub lines: u64,
    /// For each cause, how many lines had it, and where the first is.
    pub unreadable: BTreeMap<Unreadable, (u64, String)>,
    /// Requests that came too late to be sorted, and were replayed at the time that the clock had reached.
    pub late: u64,
    pub span: Option<(Timestamp, Timestamp)>,
    /// What makes the figures wrong, such as a gzip file that was cut.
    pub errors: Vec<String>,
}

pub struct Feed<'a> {
    sources: Vec<Source<'a>>,
    progress: Progress,
}

struct Source<'a> {
    name: String,
    reader: Box<dyn BufRead + Send>,
    parser: Parser<'a>,
    line: Vec<u8>,
    line_number: u64,
}

impl<'a> Feed<'a> {
    pub fn open(paths: &[PathBuf], schema: &'a Schema) -> anyhow::Result<Self> {
        let mut progress = Progress::new();
        let open = |path: &PathBuf| {
            let name = path.display().to_string();
            let reader = reader(path, &mut progress).with_context(|| format!("{name} cannot be read"))?;
            anyhow::Ok(Source { name, reader, parser: Parser::new(schema), line: Vec::new(), line_number: 0 })
        };
        Ok(Self { sources: paths.iter().map(open).collect::<Result<_, _>>()?, progress })
    }

    /// Reads on a thread of its own, while this one calls `each`.
    pub fn drain(self, mut each: impl FnMut(&Request) -> anyhow::Result<()>) -> anyhow::Result<Summary> {
        let (sender, batches) = mpsc::sync_channel(4);
        std::thread::scope(|scope| {
            let reading = scope.spawn(move || self.read(&sender));
            batches.into_iter().try_for_each(|batch| batch.iter().try_for_each(&mut each))?;
            Ok(reading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }

    /// Always reads on in the log that is furthest behind, so rotated logs may come in any order.
    fn read(mut self, batches: &mpsc::SyncSender<Vec<Request>>) -> Summary {
        let (mut summary, mut sorter, mut batch) = (Summary::default(), Sorter::default(), Vec::new());
        let mut behind: BinaryHeap<_> = (0..self.sources.len()).map(|index| Reverse((Timestamp::MIN, index))).collect();
        loop {
            if let Some(Reverse((_, index))) = behind.pop()
                && let Some(request) = self.sources[index].next(&mut summary, &mut self.progress)
            {
                behind.push(Reverse((request.time, index)));
                sorter.push(request);
            }
            while let Some(mut request) = sorter.pop(behind.is_empty()) {
                let (_, clock) = summary.span.get_or_insert((request.time, request.time));
                summary.late += u64::from(request.time < *clock);
                request.time = request.time.max(*clock);
                *clock = request.time;
                batch.push(request);
                if batch.len() == BATCH_LINES && batches.send(std::mem::take(&mut batch)).is_err() {
                    return summary;
                }
            }
            if behind.is_empty() {
                // It fails only if the replay has failed, which has an error of its own.
                let _ = batches.send(batch);
                return summary;
            }
        }
    }
}

fn reader(path: &Path, progress: &mut Progress) -> io::Result<Box<dyn BufRead + Send>> {
    let (source, size): (Box<dyn Read + Send>, _) = if path == Path::new("-") {
        (Box::new(io::stdin()), None)
    } else {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        (Box::new(file), metadata.is_file().then_some(metadata.len()))
    };
    let mut raw = BufReader::with_capacity(BUFFER_BYTES, progress.watch(source, size));
    let is_gzip = raw.fill_buf()?.first() == Some(&GZIP_MAGIC);
    let plain: Box<dyn Read + Send> = if is_gzip { Box::new(MultiGzDecoder::new(raw)) } else { Box::new(raw) };
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(plain);
    Ok(Box::new(BufReader::with_capacity(BUFFER_BYTES, text)))
}

impl Source<'_> {
    fn next(&mut self, summary: &mut Summary, progress: &mut Progress) -> Option<Request> {
        loop {
            let broke_off = |error| format!("{} breaks off after line {}: {error}", self.name, self.line_number);
            self.line.clear();
            let read = self.reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut self.line);
            let length =
                read.map_err(|error| summary.errors.push(broke_off(error))).ok().filter(|&length| length > 0)?;
            let parsed = if length as u64 == MAX_LINE_BYTES && !self.line.ends_with(b"\n") {
                self.reader.skip_until(b'\n').map_err(|error| summary.errors.push(broke_off(error))).ok()?;
                Some(Err(Unreadable::TooLong))
            } else {
                Some(self.line.trim_ascii()).filter(|line| !line.is_empty()).map(|line| self.parser.parse(line))
            };
            self.line_number += 1;
            let Some(parsed) = parsed else { continue };
            summary.lines += 1;
            if summary.lines.is_multiple_of(4096) {
                progress.show(summary.lines);
            }
            match parsed {
                Ok(request) => return Some(request),
                Err(cause) => {
                    let first = || (0, format!("{}:{}", self.name, self.line_number));
                    summary.unreadable.entry(cause).or_insert_with(first).0 += 1;
                }
            }
        }
    }
}

/// Sorts by time within a bounded window, and keeps the order of requests that share a time.
#[derive(Default)]
struct Sorter {
    /// Most lines are in order, and pass through here at no cost.
    in_order: VecDeque<(u64, Request)>,
    stragglers: BTreeMap<(Timestamp, u64), Request>,
    arrivals: u64,
    bytes: usize,
}

impl Sorter {
    fn push(&mut self, request: Request) {
        self.bytes += request.size();
        self.arrivals += 1;
        if self.in_order.back().is_none_or(|(_, last)| last.time <= request.time) {
            self.in_order.push_back((self.arrivals, request));
        } else {
            self.stragglers.insert((request.time, self.arrivals), request);
        }
    }

    fn pop(&mut self, is_ending: bool) -> Option<Request> {
        if !is_ending && self.in_order.len() + self.stragglers.len() <= SORTED_LINES && self.bytes <= SORTED_BYTES {
            return None;
        }
        let next = self.in_order.front().map(|(arrival, request)| (request.time, *arrival));
        let request = match self.stragglers.first_entry() {
            Some(straggler) if next.is_none_or(|next| *straggler.key() < next) => straggler.remove(),
            _ => self.in_order.pop_front()?.1,
        };
        self.bytes -= request.size();
        Some(request)
    }
}
