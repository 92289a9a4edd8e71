//! What a line of a region's ledger is about: one counter in one period, charged or refunded.

use weir_core::{CounterKey, Digest, Op, Quota, Reading, Role, Shape, TAGS};

const BYTES: usize = 47;
/// An entry, and its total.
pub(super) const LINE_BYTES: usize = BYTES + 8;

/// The key's digest and tag, the shape, whether it counts refunds, then size, limit, window and the period's end.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Entry(pub [u8; BYTES]);

impl Entry {
    pub fn new(op: &Op, reading: &Reading) -> Self {
        let Quota { shape, size, limit, window } = op.quota;
        let (shape, end) = match shape {
            Shape::Level => (0, reading.now - reading.now % window + window),
            Shape::Sliding => (1, reading.state[1]),
            _ => (2, reading.state[1]),
        };
        let mut bytes = [0; BYTES];
        bytes[..12].copy_from_slice(&op.key.digest);
        bytes[12..15].copy_from_slice(&[op.key.tag, shape, u8::from(op.cost < 0.0)]);
        bytes[15..].copy_from_slice([size, limit, window, end].map(f64::to_le_bytes).as_flattened());
        Self(bytes)
    }

    /// `None` for numbers that no rule makes, which could fail the script for a whole batch.
    pub fn read_line(line: &[u8; LINE_BYTES]) -> Option<(Self, f64)> {
        let (entry, total) = (Self(*line.first_chunk()?), f64::from_le_bytes(*line.last_chunk()?));
        let is_sound = entry.numbers().iter().chain([&total]).all(|number| (1.0..1e18).contains(number));
        (is_sound && usize::from(entry.0[12]) < TAGS.len()).then_some((entry, total))
    }

    pub fn is_refund(&self) -> bool {
        self.0[14] == 1
    }

    /// When nothing of this period counts any more.
    pub fn matters_until(&self) -> f64 {
        let [.., window, end] = self.numbers();
        if self.0[13] == 2 { end } else { end + window }
    }

    /// A counter beside the real one, which holds how much of this ledger's total has been taken over.
    pub fn receipt(&self, source: &[u8], total: f64, amount: f64) -> Op {
        let digest = Digest::of(&[&self.0, source].concat()).0;
        let key = CounterKey { digest: std::array::from_fn(|index| digest[index]), tag: self.0[12] };
        let quota = Quota {
            shape: Shape::Calendar { ends: [self.matters_until(); 3] },
            size: total,
            limit: total,
            window: 1.0,
        };
        Op { key, quota, role: Role::Gate, need: amount, cost: amount, slot: None }
    }

    /// Charges the real counter, if the receipt passes. What arrives after its period fades as that period does.
    pub fn charge(&self, amount: f64, now: f64) -> Op {
        let [size, limit, window, end] = self.numbers();
        let quota = match self.0[13] {
            0 => Quota { shape: Shape::Level, size, limit, window },
            1 => Quota { shape: Shape::Sliding, size, limit, window },
            // Should the period end on the way to Redis, the window that this opens is over at once.
            _ => Quota { shape: Shape::Calendar { ends: [end; 3] }, size, limit, window: 1.0 },
        };
        let weight = ((end + window - now) / window).min(1.0) * if self.is_refund() { -1.0 } else { 1.0 };
        let key = CounterKey { digest: std::array::from_fn(|index| self.0[index]), tag: self.0[12] };
        Op { key, quota, role: Role::Watch, need: f64::MIN, cost: amount * weight, slot: None }
    }

    fn numbers(&self) -> [f64; 4] {
        std::array::from_fn(|index| f64::from_le_bytes(self.0[15..].as_chunks().0[index]))
    }
}
