//! The harness does what the other tests rely on.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use weir_tests::{Postgres, Proxy, Redis};

async fn ping(port: u16) -> std::io::Result<[u8; 7]> {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).await?;
    stream.write_all(b"PING\r\n").await?;
    let mut reply = [0; 7];
    stream.read_exact(&mut reply).await?;
    Ok(reply)
}

#[tokio::test]
async fn a_cut_proxy_passes_nothing_until_it_heals() {
    let redis = Redis::start().await;
    let proxy = Proxy::start(redis.port);

    proxy.cut();
    assert!(ping(proxy.port).await.is_err());
    proxy.heal();
    assert_eq!(&ping(proxy.port).await.unwrap(), b"+PONG\r\n");
}

#[tokio::test]
async fn postgres_keeps_its_rows_across_a_kill() {
    let mut postgres = Postgres::start().await;
    postgres.query("create table kept as select 7 as n");

    postgres.process.restart().await;

    assert_eq!(postgres.query("select n from kept"), "7");
}
