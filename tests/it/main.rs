//! Every test that crosses processes, in one binary so that it is linked once.

mod harness;
mod plane;
