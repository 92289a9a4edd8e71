//! Where a rule or an override stands between its start and its end.

use jiff::Timestamp;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Scheduled,
    Active,
    Expired,
}

impl Stage {
    pub fn of(starts_at: Option<Timestamp>, expires_at: Option<Timestamp>, now: Timestamp) -> Self {
        match (starts_at, expires_at) {
            (_, Some(end)) if end <= now => Self::Expired,
            (Some(start), _) if now < start => Self::Scheduled,
            _ => Self::Active,
        }
    }
}
