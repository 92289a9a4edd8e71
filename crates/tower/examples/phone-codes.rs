//! Five codes an hour for each phone number, and sixty requests a minute for each address.
//!
//! ```sh
//! cargo run -p weir-tower --example phone-codes
//! for n in 1 2 3 4 5 6; do curl -si 127.0.0.1:3000/codes -d '+1 555 0100'; done
//! ```

use std::net::SocketAddr;

use axum::Router;
use axum::extract::{ConnectInfo, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use weir_tower::{Check, Limiter};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let limiter = Limiter::in_process(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/phone-codes.yaml"))?;
    let by_address = limiter.layer(|request, check| {
        if let Some(ConnectInfo(peer)) = request.extensions.get::<ConnectInfo<SocketAddr>>() {
            check.set_owned("client_ip", peer.ip());
        }
    });
    let app = Router::new().route("/codes", post(send_code)).layer(by_address).with_state(limiter);

    let address = std::env::args().nth(1).unwrap_or("127.0.0.1:3000".to_owned());
    let listener = tokio::net::TcpListener::bind(address).await?;
    println!("Listening on http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, app.into_make_service_with_connect_info::<SocketAddr>()).await?)
}

async fn send_code(State(limiter): State<Limiter>, typed: String) -> Response {
    // Each spelling of a number would have a limit of its own.
    let phone: String = typed.chars().filter(char::is_ascii_digit).collect();
    let answer = match limiter.check(Check::new().with("phone", &phone)).await {
        Ok(answer) if answer.allowed() => answer,
        Ok(answer) => return answer.denial().into_response(),
        Err(error) => return (StatusCode::BAD_REQUEST, error.to_string()).into_response(),
    };
    let mut response = format!("A code would now go to +{phone}\n").into_response();
    answer.add_headers(response.headers_mut());
    response
}
