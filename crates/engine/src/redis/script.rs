//! Packs a batch of checks for `count.lua`, and reads its reply.

use std::sync::LazyLock;

use foldhash::{HashMap, HashMapExt};
use redis::{Cmd, Script};
use weir_core::{CounterKey, Op, Reading, Role, Shape, State, settle_states};

const SOURCE: &str = include_str!("count.lua");
static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(SOURCE));

/// How long a key outlives its last use, in milliseconds.
const GRACE: f64 = 1_000.0;
/// A time that is handed in may run slower than the clock by which Redis expires keys.
const GRACE_AT_GIVEN_TIMES: f64 = 3_600_000.0;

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
        };
        self.packed.extend(position.to_le_bytes());
        self.packed.extend([shape, role, u8::from(is_last)]);
        put(&mut self.packed, &[op.need, op.cost, op.quota.size, op.quota.limit, op.quota.window]);
        put(&mut self.packed, extra);
        if op.quota.shape == Shape::Slots {
            self.packed.extend(op.slot.unwrap_or_default());
        }
    }

    /// `with_source` is for a server that does not have the script yet.
    pub fn command(&self, with_source: bool) -> Cmd {
        let bytes = 64 + self.keys.len() * CounterKey::REDIS_BYTES + self.packed.len();
        let mut command = Cmd::with_capacity(self.keys.len() + 4, bytes);
        if with_source {
            command.arg("EVAL").arg(SOURCE);
        } else {
            command.arg("EVALSHA").arg(SCRIPT.get_hash());
        }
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
    numbers: std::slice::Iter<'a, [u8; 8]>,
}

impl<'a> Reply<'a> {
    pub fn new(bytes: &'a [u8]) -> Option<Self> {
        let mut numbers = bytes.as_chunks().0.iter();
        Some(Self { now: f64::from_le_bytes(*numbers.next()?), numbers })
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
                    op.meet(self.state()?, self.now)
                });
            }
            settle_states(together, &mut readings[start..], true);
        }
        Some(readings)
    }

    fn number(&mut self) -> Option<f64> {
        self.numbers.next().copied().map(f64::from_le_bytes)
    }

    fn state(&mut self) -> Option<State> {
        Some([self.number()?, self.number()?, self.number()?])
    }
}
