//! Clients that send bytes as they are, which a well-behaved library would refuse or tidy.

use bytes::Bytes;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use weir_tests::poll::DEADLINE;

pub const SHOULD_RATE_LIMIT: &str = "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit";
pub const HEALTH: &str = "/grpc.health.v1.Health/Check";

/// The whole of an HTTP/1.1 answer.
#[derive(Debug)]
pub struct Raw {
    pub status: u16,
    pub text: String,
}

impl Raw {
    /// `line` is the method and the path, and each header is a whole line.
    pub async fn send(port: u16, line: &str, headers: &[&[u8]], body: &str) -> Self {
        let mut request = format!("{line} HTTP/1.1\r\nHost: api.example.com\r\nConnection: close\r\n").into_bytes();
        headers.iter().for_each(|header| request.extend([header, &b"\r\n"[..]].concat()));
        request.extend(format!("Content-Length: {}\r\n\r\n{body}", body.len()).bytes());
        Self::exchange(port, &request).await
    }

    pub async fn exchange(port: u16, request: &[u8]) -> Self {
        Self::exchange_from([127, 0, 0, 1], port, request).await
    }

    /// Connects from this loopback address.
    pub async fn exchange_from(source: [u8; 4], port: u16, request: &[u8]) -> Self {
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind((source, 0).into()).unwrap();
        let mut socket = socket.connect(([127, 0, 0, 1], port).into()).await.unwrap();
        socket.write_all(request).await.unwrap();
        let mut answer = Vec::new();
        // A gateway may reset the connection behind its refusal.
        let _ = tokio::time::timeout(DEADLINE, socket.read_to_end(&mut answer)).await.unwrap();
        let text = String::from_utf8_lossy(&answer).into_owned();
        Self { status: text.split(' ').nth(1).expect("an answer").parse().unwrap(), text }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let lines = self.text.lines().take_while(|line| !line.is_empty());
        lines
            .filter_map(|line| line.split_once(": "))
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|pair| pair.1)
    }
}

pub fn framed(message: &[u8]) -> Vec<u8> {
    [&[0][..], &(message.len() as u32).to_be_bytes(), message].concat()
}

/// The message of a gRPC answer, or its status and the status's message.
pub type GrpcAnswer = Result<Bytes, (u16, String)>;

pub async fn grpc(port: u16, path: &str, headers: &[(&str, &str)], body: Vec<u8>) -> GrpcAnswer {
    let (client, connection) =
        h2::client::handshake(TcpStream::connect(("127.0.0.1", port)).await.unwrap()).await.unwrap();
    tokio::spawn(connection);
    call(client, path, headers, body).await.unwrap()
}

pub async fn call(
    client: h2::client::SendRequest<Bytes>,
    path: &str,
    headers: &[(&str, &str)],
    body: Vec<u8>,
) -> Result<GrpcAnswer, h2::Error> {
    let request = http::Request::post(format!("http://localhost{path}")).header("content-type", "application/grpc");
    let request = headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
    let (response, mut stream) = client.ready().await?.send_request(request.body(()).unwrap(), false)?;
    // If this fails, so does the response, and with the cause.
    let _ = stream.send_data(body.into(), true);
    let (head, mut body) = response.await?.into_parts();
    if let Some(status) = head.headers.get("grpc-status") {
        let message = head.headers["grpc-message"].to_str().unwrap().to_owned();
        return Ok(Err((status.to_str().unwrap().parse().unwrap(), message)));
    }
    let mut message = Vec::new();
    while let Some(chunk) = body.data().await {
        message.extend(chunk?);
    }
    assert_eq!(body.trailers().await?.unwrap()["grpc-status"], "0");
    Ok(Ok(Bytes::from(message).slice(5..)))
}

/// Whether gRPC health says SERVING, rather than NOT_SERVING.
pub async fn is_serving(port: u16) -> bool {
    match grpc(port, HEALTH, &[], framed(&[])).await.unwrap()[..] {
        [8, 1] => true,
        [8, 2] => false,
        ref other => panic!("{other:?} is no health status"),
    }
}
