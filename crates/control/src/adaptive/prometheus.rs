//! Instant queries.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::sync::Semaphore;
use url::Url;

/// An answer this long has thousands of series, which is a query that forgot to aggregate.
const MAX_ANSWER_BYTES: usize = 1 << 20;
const QUERIES_AT_ONCE: usize = 16;

pub struct Prometheus {
    client: reqwest::Client,
    endpoint: Url,
    turns: Semaphore,
}

#[derive(Deserialize)]
struct Answer {
    data: Option<Data>,
    error: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "resultType", content = "result", rename_all = "lowercase")]
enum Data {
    Scalar(Sample),
    Vector(Vec<Series>),
    Matrix(IgnoredAny),
    String(IgnoredAny),
}

#[derive(Deserialize)]
struct Series {
    value: Option<Sample>,
}

type Sample = (f64, String);

impl Prometheus {
    pub fn new(url: &str, timeout: Duration) -> Result<Self> {
        let url = Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut endpoint = url.context("--prometheus is not a URL; write it like http://prometheus:9090")?;
        endpoint.set_path(&format!("{}/api/v1/query", endpoint.path().trim_end_matches('/')));
        let client = weir_api::http_client().timeout(timeout).redirect(reqwest::redirect::Policy::none());
        Ok(Self { client: client.build()?, endpoint, turns: Semaphore::new(QUERIES_AT_ONCE) })
    }

    /// The highest value among the query's series.
    pub async fn highest(&self, query: &str) -> Result<f64> {
        let _turn = self.turns.acquire().await?;
        let request = self.client.post(self.endpoint.clone()).form(&[("query", query)]);
        let mut response = request.send().await.map_err(reqwest::Error::without_url)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
            body.extend(chunk);
            anyhow::ensure!(body.len() <= MAX_ANSWER_BYTES, "the query returns too many series; wrap it in max()");
        }
        let answer: Answer =
            serde_json::from_slice(&body).with_context(|| format!("Prometheus answered {}", response.status()))?;
        let samples = match answer.data {
            Some(Data::Scalar(sample)) => vec![sample],
            Some(Data::Vector(series)) => series.into_iter().filter_map(|series| series.value).collect(),
            Some(Data::Matrix(_) | Data::String(_)) => bail!("the query does not return a number; use rate() or max()"),
            None => bail!("Prometheus refused the query: {}", answer.error.unwrap_or_default()),
        };
        let values = samples.iter().filter_map(|(_, text)| text.parse::<f64>().ok()).filter(|value| !value.is_nan());
        values.reduce(f64::max).context("the query returns no data")
    }
}
