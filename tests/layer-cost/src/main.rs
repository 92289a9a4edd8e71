//! Prints the nanoseconds that the layer adds to a request: `layer-cost RULES KEYS`.
//!
//! It is a program of its own because it must be optimised, and the benchmark is not. It keeps the system's
//! allocator, as most services do.

use std::convert::Infallible;
use std::hint::black_box;
use std::time::Instant;

use http::{HeaderValue, Request, Response, Uri};
use tower::{Layer, Service, ServiceExt, service_fn};
use weir_tower::Limiter;

const ROUNDS: usize = 101;
const REQUESTS_A_ROUND: usize = 10_000;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let [_, rules, keys] = &std::env::args().collect::<Vec<_>>()[..] else { panic!("give RULES and KEYS") };
    let key = |n: usize| HeaderValue::from_static(format!("key-{n:012}").leak());
    let keys: Vec<_> = (0..keys.parse().unwrap()).map(key).collect();
    let mut keys = keys.iter().cycle();

    let mut bare = service_fn(async |_: Request<()>| {
        let response = Response::builder().header("content-type", HeaderValue::from_static("text/plain"));
        Ok::<_, Infallible>(response.body(()).unwrap())
    });
    let layer = Limiter::in_process(rules).unwrap().layer(|request, check| {
        check.set("plan", "pro").set("api_key", &request.headers["x-api-key"]);
    });
    let mut limited = layer.layer(bare);

    let mut added = Vec::new();
    for _ in 0..ROUNDS {
        let without = nanoseconds(&mut bare, &mut keys, 1).await;
        added.push(nanoseconds(&mut limited, &mut keys, 4).await - without);
    }
    added.sort_by(f64::total_cmp);
    println!("{:.0}", added[ROUNDS / 2]);
}

async fn nanoseconds<B>(
    service: &mut impl Service<Request<()>, Response = Response<B>, Error = Infallible>,
    keys: &mut impl Iterator<Item = &HeaderValue>,
    headers: usize,
) -> f64 {
    let start = Instant::now();
    for key in keys.take(REQUESTS_A_ROUND) {
        let request = Request::get(Uri::from_static("/v1/orders")).header("x-api-key", key).body(()).unwrap();
        let response = black_box(service.ready().await.unwrap().call(black_box(request)).await.unwrap());
        assert!(response.status().is_success() && response.headers().len() == headers);
    }
    start.elapsed().as_nanos() as f64 / REQUESTS_A_ROUND as f64
}
