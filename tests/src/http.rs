//! An HTTP client for servers on loopback.

use crate::poll::DEADLINE;

/// Follows no redirect, uses no proxy and accepts any certificate.
///
/// Do not share one between tests: its connections belong to the runtime that opened them.
pub fn client() -> reqwest::Client {
    weir_api::http_client()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .tls_danger_accept_invalid_certs(true)
        .timeout(DEADLINE)
        .build()
        .unwrap()
}

/// Serves 200 with a short JSON body on every path, until the runtime ends. Returns the port.
pub async fn demo_api() -> u16 {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let app = axum::Router::new().fallback(async || axum::Json(serde_json::json!({"hello": "world"})));
    tokio::spawn(async move { axum::serve(listener, app).await });
    port
}
