//! Every test that crosses processes, in one binary so that it is linked once.

mod admin;
mod browser;
mod chart;
mod end_to_end;
mod engine;
mod exactness;
mod gateways;
mod harness;
mod middleware;
mod plane;
mod regions;
mod serve;
mod tools;
