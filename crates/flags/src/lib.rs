//! The flags that all three binaries share.

mod log;
mod policy;

pub use log::LogFlags;
pub use policy::PolicyFlags;
