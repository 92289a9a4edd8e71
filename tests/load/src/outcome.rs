//! What a run of load saw.

use std::time::Duration;

#[derive(Debug, Default)]
pub struct Outcome {
    pub allowed: u64,
    pub denied: u64,
    /// Calls that got an error, or no answer.
    pub failed: u64,
    pub elapsed: Duration,
    micros: Vec<u32>,
}

impl Outcome {
    pub(crate) fn record(&mut self, allowed: Option<bool>, latency: Duration) {
        match allowed {
            Some(true) => self.allowed += 1,
            Some(false) => self.denied += 1,
            None => return,
        }
        self.micros.push(latency.as_micros() as u32);
    }

    pub(crate) fn finish(&mut self, sent: u64, elapsed: Duration) {
        self.failed = sent - self.allowed - self.denied;
        self.elapsed = elapsed;
        self.micros.sort_unstable();
    }

    /// The latency that this share of the answers stayed within; 1.0 gives the worst.
    pub fn latency(&self, quantile: f64) -> Duration {
        let rank = (self.micros.len() as f64 * quantile).ceil() as usize;
        Duration::from_micros(self.micros.get(rank.saturating_sub(1)).map_or(0, |&micros| micros.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_and_lost_calls_are_failures_and_have_no_latency() {
        let mut outcome = Outcome::default();
        for micros in (1..=100).rev() {
            outcome.record(Some(micros > 30), Duration::from_micros(micros));
        }
        outcome.record(None, Duration::from_secs(1));
        outcome.finish(102, Duration::from_secs(1));

        assert_eq!((outcome.allowed, outcome.denied, outcome.failed), (70, 30, 2));
        assert_eq!([0.5, 0.99, 1.0].map(|quantile| outcome.latency(quantile).as_micros()), [50, 99, 100]);
    }
}
