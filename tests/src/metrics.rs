//! One scrape of a `/metrics` page.

use crate::http;

#[derive(Debug)]
pub struct Metrics {
    pub text: String,
}

impl Metrics {
    /// Reads `/metrics` under this base URL.
    pub async fn scrape(url: &str) -> Self {
        let answer = http::client().get(format!("{url}/metrics")).send().await.unwrap();
        Self { text: answer.error_for_status().unwrap().text().await.unwrap() }
    }

    /// The sum of the series with this name and at least these labels; 0 if there is none.
    pub fn sum(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        let has = |series: &str, (label, value): &(&str, &str)| {
            ['{', ','].iter().any(|before| series.contains(&format!("{before}{label}=\"{value}\"")))
        };
        self.samples()
            .filter(|(series, _)| series.split('{').next() == Some(name))
            .filter(|(series, _)| labels.iter().all(|label| has(series, label)))
            .fold(0.0, |sum, (_, value)| sum + value)
    }

    /// Each series, as its name with its labels, and its value.
    pub fn samples(&self) -> impl Iterator<Item = (&str, f64)> {
        self.text.lines().filter(|line| !line.starts_with('#')).filter_map(|line| {
            let (series, value) = line.rsplit_once(' ')?;
            Some((series, value.parse().ok()?))
        })
    }
}
