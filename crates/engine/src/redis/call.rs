//! Packs a batch of checks for `count.lua`, and reads its reply.

use std::sync::LazyLock;

use foldhash::{HashMap, HashMapExt};
use redis::Cmd;
use weir_core::{CounterKey, Op, Reading, Role, Shape, State, settle_states};

use super::Script;

static COUNT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("count.lua")));

/// How long a key outlives its last use, at the least, in microseconds.
const GRACE: f64 = 1e5;
/// A time that is handed in may run slower than the clock by which Redis expires keys.
const GRACE_AT_GIVEN_TIMES: f64 = 3_600e6;

/// One call of the script.
pub(super) struct Call {
    keys: Vec<CounterKey>,
    positions: HashMap<CounterKey, u32>,
    packed: Vec<u8>,
}

impl Call {
    /// `at` replaces Redis's clock.
    pub fn new(at: Option<f64>, op_count: usize) -> Self {
        let mut packed = Vec::with_capacity(16 + 48 * op_count);
        put(&mut packed, &at.map_or([0.0, GRACE], |at| [at, GRACE_AT_GIVEN_TIMES]));
        Self { keys: Vec::with_capacity(op_count), positions: HashMap::with_capacity(op_count), packed }
    }

    /// Adds the ops of one check. Those that are forced come first.
    pub fn add(&mut self, ops: &[Op]) {
        for together in atomic_runs(ops) {
            for (index, op) in together.iter().enumerate() {
                self.add_op(op, index + 1 == together.len());
            }
        }
    }

    fn add_op(&mut self, op: &Op, is_last: bool) {
        let position = *self.positions.entry(op.key).or_insert_with(|| {
            self.keys.push(op.key);
            self.keys.len() as u32
        });
        let (shape, extra): (u8, &[f64]) = match &op.quota.shape {
            Shape::Level => (0, &[]),
            Shape::Fixed => (1, &[]),
            Shape::Sliding => (2, &[]),
            Shape::Calendar { ends } => (3, ends),
            Shape::Log => (4, &[]),
            Shape::Slots => (5, &[]),
        };
        let role = match op.role {
            Role::Gate => 0,
            Role::Watch => 1,
            Role::Force => 2,
            Role::Undo => 3,
        };
        self.packed.extend(position.to_le_bytes());
        self.packed.extend([shape, role, u8::from(is_last)]);
        put(&mut self.packed, &[op.need, op.cost, op.quota.size, op.quota.limit, op.quota.window]);
        put(&mut self.packed, extra);
        if op.quota.shape == Shape::Slots {
            self.packed.extend(op.slot.unwrap_or_default());
        }
    }

    pub fn command(&self, with_source: bool) -> Cmd {
        let mut command = COUNT.command(with_source);
        command.arg(self.keys.len());
        for key in &self.keys {
            command.arg(&key.redis_key()[..]);
        }
        command.arg(&self.packed[..]);
        command
    }
}

fn put(packed: &mut Vec<u8>, numbers: &[f64]) {
    numbers.iter().for_each(|number| packed.extend(number.to_le_bytes()));
}

/// A forced op stands alone, so no counter is in one run twice.
pub(crate) fn atomic_runs(ops: &[Op]) -> impl Iterator<Item = &[Op]> {
    ops.chunk_by(|a, b| a.role != Role::Force && b.role != Role::Force)
}

pub(super) struct Reply<'a> {
    pub now: f64,
    rest: &'a [u8],
}

impl<'a> Reply<'a> {
    pub fn new(bytes: &'a [u8]) -> Option<Self> {
        let (now, rest) = bytes.split_first_chunk()?;
        Some(Self { now: f64::from_le_bytes(*now), rest })
    }

    /// The readings of the next check, whose ops these are.
    pub fn read(&mut self, ops: &[Op]) -> Option<Vec<Reading>> {
        let mut readings = Vec::with_capacity(ops.len());
        for together in atomic_runs(ops) {
            let start = readings.len();
            for op in together {
                readings.push(if op.quota.is_set() {
                    Reading { fits: self.number()? == 1.0, state: self.state()?, now: self.now }
                } else {
                    let (state, _expiry) = (self.state()?, self.bytes::<4>()?);
                    op.meet(state, self.now)
                });
            }
            settle_states(together, &mut readings[start..], true);
        }
        Some(readings)
    }

    fn number(&mut self) -> Option<f64> {
        self.bytes().map(f64::from_le_bytes)
    }

    fn bytes<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (bytes, rest) = self.rest.split_first_chunk()?;
        self.rest = rest;
        Some(*bytes)
    }

    fn state(&mut self) -> Option<State> {
        Some([self.number()?, self.number()?, self.number()?])
    }
}
