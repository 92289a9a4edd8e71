//! Every test that crosses processes, in one binary so that it is linked once.

mod engine;
mod gateways;
mod harness;
mod plane;
mod serve;
