//! Each feature at one size and at ten times that, to find what grows faster than its job.

mod limiter;
mod tools;

use weir_tests::markdown::{print_header, print_row};

use crate::Settings;
use crate::report::{count, latency};

pub async fn print_table(settings: &Settings) {
    print_header(&["What grows", "Through", "Size", "At that size", "At ten times", "Growth"]);
    for &(what, size, case) in limiter::CASES {
        let (small, large) = (case(size), case(10 * size));
        print(what, small.request.interface(), size, limiter::cpu_micros(settings, [small, large]).await);
    }
    for &(what, command, size, case) in tools::CASES {
        print(what, command, size, tools::micros(settings, case, [size, 10 * size]));
    }
}

fn print(what: &str, through: &str, size: usize, [small, large]: [f64; 2]) {
    let growth = format!("{:.1}×", large / small);
    print_row(&[what, through, &count(size as f64), &latency(small), &latency(large), &growth]);
}
