//! The times that logs write.

use jiff::Timestamp;

/// Remembers the last time, since a busy log repeats it.
#[derive(Default)]
pub struct Times {
    text: Vec<u8>,
    time: Option<Timestamp>,
}

impl Times {
    pub fn parse(&mut self, text: &[u8]) -> Option<Timestamp> {
        if self.text != text {
            text.clone_into(&mut self.text);
            self.time = str::from_utf8(text).ok().and_then(parse).filter(|time| time.as_second() > 0);
        }
        self.time
    }
}

fn parse(text: &str) -> Option<Timestamp> {
    match text.as_bytes() {
        [_, _, b'/', ..] | [b'[', ..] => {
            Timestamp::strptime("%d/%b/%Y:%H:%M:%S%.f %z", text.trim_matches(['[', ']'])).ok()
        }
        [_, _, _, _, b'-', ..] => text.parse().ok(),
        _ => since_epoch(text.parse().ok()?),
    }
}

/// Seconds, milliseconds, microseconds or nanoseconds: only one of them falls between 1973 and 5138.
fn since_epoch(number: f64) -> Option<Timestamp> {
    let per_second = [1.0, 1e3, 1e6, 1e9].into_iter().find(|unit| (1e8..1e11).contains(&(number / unit)))?;
    Timestamp::from_microsecond((number * (1e6 / per_second)).round() as i64).ok()
}
