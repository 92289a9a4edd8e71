//! TLS, mutual TLS and the token.

use std::fs;

use reqwest::{Certificate, Identity};
use tonic::transport::{self, ClientTlsConfig, Endpoint};
use weir_api::check::{CheckRequest, LimiterClient, LimiterError};
use weir_tests::limiter::LimiterBuilder;
use weir_tests::rls::{self, RlsClient};
use weir_tests::{Certificates, Limiter, eventually, free_port, http};

use super::wire::{Raw, SHOULD_RATE_LIMIT, framed, grpc, is_serving};
use super::{free_plan, limiter};

/// Starts a limiter with TLS, and waits for it at the port that the kubelet would use. Returns that port too.
async fn start(builder: LimiterBuilder, server: &Certificates) -> (Limiter, u16) {
    let probes = free_port();
    let builder = builder.flag("--tls-cert", server.certificate.display()).flag("--tls-key", server.key.display());
    let limiter = builder.flag("--probes", format!("127.0.0.1:{probes}")).spawn();
    let ready = || http::client().get(format!("http://127.0.0.1:{probes}/readyz")).send();
    eventually("the limiter is ready", async || ready().await.is_ok_and(|answer| answer.status() == 200)).await;
    (limiter, probes)
}

/// Whether a check gets through on the HTTP port, and on the gRPC port.
async fn admitted(limiter: &Limiter, trusting: &Certificates, identity: Option<&Certificates>) -> [bool; 2] {
    let ca = fs::read(&trusting.ca).unwrap();
    let mut https = weir_api::http_client().no_proxy().tls_certs_only([Certificate::from_pem(&ca).unwrap()]);
    let mut tls = ClientTlsConfig::new().ca_certificate(transport::Certificate::from_pem(&ca));
    if let Some(identity) = identity {
        let (certificate, key) = (fs::read(&identity.certificate).unwrap(), fs::read(&identity.key).unwrap());
        https = https.identity(Identity::from_pem(&[&certificate[..], &key].concat()).unwrap());
        tls = tls.identity(transport::Identity::from_pem(certificate, key));
    }
    let json = LimiterClient::with_client(&format!("https://127.0.0.1:{}", limiter.http_port), https.build().unwrap());
    let endpoint = Endpoint::from_shared(format!("https://127.0.0.1:{}", limiter.grpc_port)).unwrap();
    let grpc = RlsClient { channel: endpoint.tls_config(tls).unwrap().connect_lazy() };
    [
        json.unwrap().check(&CheckRequest::default()).await.is_ok(),
        grpc.send(rls::request("default", &[&[("user", "u")]])).await.is_ok(),
    ]
}

#[tokio::test]
async fn tls_covers_both_ports_and_a_renewed_certificate_is_used_once_it_is_whole() {
    let (served, renewed) = (Certificates::generate(), Certificates::generate());
    let (limiter, _) = start(limiter(&[free_plan()]), &served).await;
    assert_eq!(admitted(&limiter, &served, None).await, [true, true]);
    assert!(limiter.client.get(format!("{}/healthz", limiter.url)).send().await.is_err());

    fs::copy(&renewed.certificate, &served.certificate).unwrap();
    eventually("the mismatch is logged", async || limiter.process.log().contains("does not suit")).await;
    assert_eq!(admitted(&limiter, &served, None).await, [true, true]);

    fs::copy(&renewed.key, &served.key).unwrap();
    eventually("the new certificate is served", async || admitted(&limiter, &renewed, None).await == [true, true])
        .await;
    assert_eq!(admitted(&limiter, &served, None).await, [false, false]);
}

#[tokio::test]
async fn mutual_tls_admits_only_the_authoritys_clients_and_the_probes_port_decides_nothing() {
    let (server, clients) = (Certificates::generate(), Certificates::generate());
    let (limiter, probes) = start(limiter(&[free_plan()]).flag("--tls-client-ca", clients.ca.display()), &server).await;

    assert_eq!(admitted(&limiter, &server, Some(&clients)).await, [true, true]);
    assert_eq!(admitted(&limiter, &server, None).await, [false, false]);
    assert_eq!(admitted(&limiter, &server, Some(&server)).await, [false, false]);

    assert_eq!(Raw::send(probes, "GET /metrics", &[], "").await.status, 200);
    for line in ["POST /v1/check", "POST /v1/report", "GET /v1/auth/nginx"] {
        assert_eq!(Raw::send(probes, line, &[], "{}").await.status, 404);
    }
}

#[tokio::test]
async fn the_token_guards_everything_but_the_probes() {
    let limiter = limiter(&[free_plan()]).env("WEIR_TOKEN", "old-token, new-token\n").start().await;
    let status = async |line, header: &str| Raw::send(limiter.http_port, line, &[header.as_bytes()], "{}").await.status;

    for line in ["POST /v1/check", "POST /v1/check/batch", "POST /v1/report", "GET /v1/auth/nginx", "GET /metrics"] {
        for header in ["Accept: */*", "Authorization: Bearer ", "Authorization: Bearer new-toke", "Weir-Token: "] {
            assert_eq!(status(line, header).await, 401, "{line} with {header}");
        }
    }
    assert_eq!(status("POST /v1/check", "Authorization: bearer old-token").await, 200);
    assert_eq!(status("GET /v1/auth/nginx", "Weir-Token: new-token").await, 200);
    assert_eq!([status("GET /healthz", "Accept: */*").await, status("GET /readyz", "Accept: */*").await], [200, 200]);

    for method in [SHOULD_RATE_LIMIT, "/envoy.service.auth.v3.Authorization/Check"] {
        let with =
            |token| async move { grpc(limiter.grpc_port, method, &[("authorization", token)], framed(&[])).await };
        assert_eq!(with("Bearer wrong").await.unwrap_err().0, 16);
        assert!(with("Bearer new-token").await.is_ok());
    }
    assert!(is_serving(limiter.grpc_port).await);

    let (client, check) = (LimiterClient::new(&limiter.url).unwrap(), CheckRequest::default());
    assert!(matches!(client.check(&check).await, Err(LimiterError::Refused(problem)) if problem.status == 401));
    assert!(client.token("new-token\n").check(&check).await.unwrap().decision.allowed);
}
