//! The limiter that Weir is compared with.

use std::path::Path;
use std::process::Command;

use serde_json::json;
use weir_tests::rls::Code;
use weir_tests::{Process, Ready, Redis, RlsClient, free_port};

use crate::Settings;
use crate::arm::{Arm, Store, loopback};
use crate::traffic::Traffic;
use crate::workload::{KEYS, PLENTY};

/// The peer on the standard workload, if one was given. One given by address stands for Redis only.
pub async fn start(settings: &Settings, store: Store) -> Option<Arm> {
    match (&settings.limitador, settings.peer, store) {
        (Some(binary), ..) => Some(limitador(binary, store).await),
        (_, Some(address), Store::Redis) => Some(Arm::at(address, Traffic::default())),
        _ => None,
    }
}

/// With its fastest settings that count every check in the store: no response headers, no log, no local cache.
async fn limitador(binary: &Path, store: Store) -> Arm {
    let limits = [60, 3600].map(|seconds| {
        json!({
            "namespace": "default", "max_value": PLENTY, "seconds": seconds,
            "conditions": ["descriptors[0].plan == 'pro'"], "variables": ["descriptors[0].api_key"],
        })
    });
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("limits.yaml");
    std::fs::write(&file, json!(limits).to_string()).unwrap();

    let (grpc_port, http_port) = (free_port(), free_port());
    let mut arm = Arm::at(loopback(grpc_port), Traffic::default());
    let mut command = Command::new(binary);
    command.args(["--rls-ip", "127.0.0.1", "--rls-port", &grpc_port.to_string()]);
    command.args(["--http-ip", "127.0.0.1", "--http-port", &http_port.to_string()]).arg(file);
    command.env_remove("RUST_LOG").env_remove("TRACING_ENDPOINT");
    if let Store::Memory = store {
        command.args(["memory", "--cache", &(10 * KEYS).to_string()]);
    } else {
        arm.shards.push(Redis::start().await);
        command.args(["redis", &arm.shards[0].url()]);
    }
    arm.peer = Some(Process::start("limitador", command, Ready::Port(grpc_port)).await);

    let mut too_costly = arm.traffic.rate_limit_request();
    too_costly.hits_addend = PLENTY as u32 + 1;
    let answer = RlsClient::connect(grpc_port).await.send(too_costly).await.unwrap();
    assert_eq!(answer.overall_code(), Code::OverLimit, "the peer's limits do not apply to the workload");
    arm
}
