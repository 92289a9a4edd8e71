//! The types of Weir's JSON APIs, and their clients.

pub mod admin;
pub mod check;
