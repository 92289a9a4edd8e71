//! Tables that are printed a row at a time, as their figures come in.

use std::borrow::Borrow;

pub fn print_header(columns: &[&str]) {
    print_row(columns);
    println!("|{}", "---|".repeat(columns.len()));
}

pub fn print_row(cells: &[impl Borrow<str>]) {
    println!("| {} |", cells.join(" | "));
}
