//! The rule's slot would free itself only after a day, so here the layer has to.

use std::convert::Infallible;

use axum::Router;
use axum::body::Body;
use axum::routing::get;
use futures::{FutureExt, StreamExt, stream};
use weir_tests::eventually;
use weir_tests::limiter::Answer;
use weir_tower::Limiter;

use super::{Limiters, on, request, serve};

pub async fn is_free(limiter: &Limiter) -> bool {
    let mut look = on("/slow/a");
    look.set_cost(0);
    let answer = limiter.check(look).await.unwrap();
    answer.allowed() && !answer.is_degraded()
}

async fn app(limiter: &Limiter) -> String {
    let endless = || stream::iter([Ok::<_, Infallible>("start")]).chain(stream::pending());
    let app = Router::new()
        .route("/slow/done", get(async || "done"))
        .route("/slow/never", get(std::future::pending::<()>))
        .route("/slow/stream", get(async move || Body::from_stream(endless())));
    serve(app, limiter).await
}

#[tokio::test]
async fn a_slot_is_freed_when_the_response_ends_and_its_cost_is_charged_once() {
    let limiters = Limiters::start().await;
    for limiter in &limiters.all {
        let url = app(limiter).await;
        let first = Answer::to(request(&url, "/slow/done").header("tokens", 30)).await;
        eventually("the slot is free", async || is_free(limiter).await).await;
        let second = Answer::to(request(&url, "/slow/done").header("tokens", 30).header("request_id", "own")).await;
        eventually("the slot of the caller's own id is free", async || is_free(limiter).await).await;
        assert_eq!([&first, &second].map(|answer| answer.header("ratelimit-remaining")), [Some("70"), Some("40")]);
    }
}

#[tokio::test]
async fn a_slot_is_held_while_the_body_streams_and_freed_when_the_client_leaves() {
    let limiters = Limiters::start().await;
    for limiter in &limiters.all {
        let url = app(limiter).await;
        let mut streaming = request(&url, "/slow/stream").send().await.unwrap();
        assert_eq!(streaming.chunk().await.unwrap().unwrap(), "start");
        assert_eq!(Answer::to(request(&url, "/slow/done")).await.status, 429);
        drop(streaming);
        eventually("the slot is free", async || is_free(limiter).await).await;
    }
}

#[tokio::test]
async fn a_slot_is_freed_when_the_request_is_cancelled_in_its_handler() {
    let limiters = Limiters::start().await;
    for limiter in &limiters.all {
        let waiting = tokio::spawn(request(&app(limiter).await, "/slow/never").send());
        eventually("the slot is taken", async || !is_free(limiter).await).await;
        waiting.abort();
        eventually("the slot is free", async || is_free(limiter).await).await;
    }
}

#[tokio::test]
async fn a_slot_is_freed_when_the_check_itself_is_cancelled() {
    let limiters = Limiters::start().await;
    for limiter in &limiters.all {
        drop(limiter.check(on("/slow/a").with("tokens", "30")).now_or_never());
        eventually("the check has arrived, and its slot is free", async || {
            let mut look = on("/slow/a");
            look.set_cost(0).add_key("tokens", &["ann"]);
            limiter.check(look).await.unwrap().remaining() == Some(70) && is_free(limiter).await
        })
        .await;
    }
}
