//! Tables that are printed a row at a time, as their figures come in, and the commands of the docs.

use std::borrow::Borrow;

pub fn print_header(columns: &[&str]) {
    print_row(columns);
    println!("|{}", "---|".repeat(columns.len()));
}

pub fn print_row(cells: &[impl Borrow<str>]) {
    println!("| {} |", cells.join(" | "));
}

/// The first block of shell commands under a heading of a page in this checkout.
pub fn commands_under(page: &str, heading: &str) -> String {
    let text = std::fs::read_to_string(crate::repository(page)).unwrap();
    let (_, section) = text.split_once(&format!("\n## {heading}\n")).unwrap();
    section.split_once("```sh\n").unwrap().1.split_once("```").unwrap().0.to_owned()
}
