//! One suite for every store. Time is handed in, and starts at midnight UTC on Tuesday, 1 January 2030.

mod algorithms;
mod combinations;
mod overrides;
