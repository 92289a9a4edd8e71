//! What a command prints: text for people, or JSON for scripts.

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::{Args, ValueEnum};
use serde::Serialize;
use serde_json::{Value, json};
use weir_engine::rule_files::{FileError, LoadErrors};

#[derive(Args, Clone, Copy)]
pub struct Output {
    /// What to print
    #[arg(long = "output", short = 'o', value_name = "FORMAT", default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    #[value(alias = "table", alias = "yaml")]
    Text,
    Json,
}

/// The result of a command, in both forms.
pub struct Report {
    pub text: String,
    pub json: Value,
    /// Makes the exit code 1.
    pub is_finding: bool,
}

impl Report {
    pub fn new(text: String, json: impl Serialize) -> Self {
        Self { text, json: json!(json), is_finding: false }
    }

    pub fn finding_if(self, is_finding: bool) -> Self {
        Self { is_finding, ..self }
    }
}

/// A mistake on the command line that only shows once the command runs.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct WrongUsage(pub String);

impl Output {
    pub fn finish(self, result: anyhow::Result<Report>) -> ExitCode {
        let (text, json, code) = match result {
            Ok(report) => (report.text, report.json, u8::from(report.is_finding)),
            Err(error) => {
                let messages = match error.downcast_ref() {
                    Some(LoadErrors(errors)) => errors.iter().map(|e| (e.to_string(), located(e))).collect(),
                    None => vec![(format!("{error:#}"), json!({"message": format!("{error:#}")}))],
                };
                messages.iter().for_each(|(text, _)| eprintln!("error: {}", printable(text)));
                let errors: Vec<_> = messages.into_iter().map(|(_, json)| json).collect();
                (String::new(), json!({"errors": errors}), if error.is::<WrongUsage>() { 2 } else { 1 })
            }
        };
        print(&if self.format == Format::Json { format!("{json:#}\n") } else { text }, code.into())
    }
}

/// A reader that has seen enough, such as `head`, is no failure.
pub fn print(text: &str, code: ExitCode) -> ExitCode {
    let mut stdout = std::io::stdout();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            eprintln!("error: cannot write the output: {error}");
            ExitCode::FAILURE
        }
        _ => code,
    }
}

pub fn located(FileError { place, field, message }: &FileError) -> Value {
    let (line, field) = (Some(place.line).filter(|&line| line > 0), Some(field).filter(|field| !field.is_empty()));
    json!({"file": place.file.to_string_lossy(), "line": line, "field": field, "message": message})
}

/// Text from logs and customers must not drive the terminal.
fn printable(text: &str) -> String {
    text.chars().fold(String::new(), |mut shown, c| {
        if c.is_control() {
            shown.extend(c.escape_debug())
        } else {
            shown.push(c)
        }
        shown
    })
}

/// Lines of text, in which nothing that is added can start a line or an escape sequence of its own.
#[derive(Default)]
pub struct Page(String);

impl Page {
    pub fn line(&mut self, line: impl AsRef<str>) -> &mut Self {
        self.0.push_str(printable(line.as_ref()).trim_end());
        self.0.push('\n');
        self
    }

    /// One empty line, unless the page is empty.
    pub fn gap(&mut self) -> &mut Self {
        if self.0.is_empty() { self } else { self.line("") }
    }

    /// Adds nothing if there are no rows.
    pub fn table<const N: usize>(&mut self, titles: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
        let rows = rows.into_iter().map(|row| row.map(|cell| printable(&cell)));
        let rows: Vec<_> = std::iter::once(titles.map(str::to_owned)).chain(rows).collect();
        if rows.len() == 1 {
            return;
        }
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(80);
        let widths: [usize; N] = std::array::from_fn(width);
        self.gap();
        for row in &rows {
            let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}"));
            self.line(cells.collect::<Vec<_>>().join("  "));
        }
    }

    pub fn report(self, json: impl Serialize) -> Report {
        Report::new(self.0, json)
    }
}

/// `1,234,567`.
pub fn grouped(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}

/// `1 rule`, `2 rules`.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or_default();
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

/// The default domain goes without saying.
pub fn rule_label(domain: &str, name: &str) -> String {
    if domain == weir_core::DEFAULT_DOMAIN { name.to_owned() } else { format!("{domain}/{name}") }
}

/// Goes to standard error, for commands whose output is a file.
pub fn warn(warning: &FileError) {
    eprintln!("warning: {}", printable(&warning.to_string()));
}
