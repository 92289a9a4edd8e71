//! Postgres and NATS as production has them: with passwords, behind TLS from a private authority.

use std::path::PathBuf;

use weir_bus::Bus;
use weir_store::Store;
use weir_tests::{Certificates, Control, Nats, Postgres, eventually};

use super::support::*;

const PASSWORD: &str = "p@ss/w,rd";
const ENCODED_PASSWORD: &str = "p%40ss%2Fw%2Crd";

/// From then on it takes only connections with TLS and the password.
async fn lock_down(postgres: &Postgres, certificates: &Certificates) {
    postgres.offer_tls(certificates).await;
    let folder = PathBuf::from(postgres.query("show data_directory"));
    std::fs::write(folder.join("pg_hba.conf"), "hostssl all all 127.0.0.1/32 scram-sha-256\n").unwrap();
    postgres.query(&format!("alter role weir password '{PASSWORD}'; select pg_reload_conf()"));
}

#[tokio::test(flavor = "multi_thread")]
async fn rules_travel_over_tls_with_passwords_that_reach_no_log() {
    let (certificates, strangers) = (Certificates::generate(), Certificates::generate());
    let [ca, certificate, key, other_ca] =
        [&certificates.ca, &certificates.certificate, &certificates.key, &strangers.ca]
            .map(|path| path.to_str().unwrap());
    let nats_flags = ["--user", "weir", "--pass", PASSWORD, "--tls", "--tlscert", certificate, "--tlskey", key];
    let (postgres, nats) = tokio::join!(Postgres::start(), Nats::with_flags(&nats_flags));
    lock_down(&postgres, &certificates).await;
    let postgres_url = |ca| {
        let port = postgres.port;
        format!("postgres://weir:{ENCODED_PASSWORD}@127.0.0.1:{port}/postgres?sslmode=verify-full&sslrootcert={ca}")
    };
    let nats_url = format!("tls://weir:{ENCODED_PASSWORD}@127.0.0.1:{}", nats.port);

    let control = Control::with_flags(&postgres_url(ca), &nats_url, &["--nats-ca", ca, "--log-level", "debug"]).await;
    let follower = Follower::on(&Bus::connect(&nats_url, Some(&certificates.ca)).await.unwrap());
    put(&Store::new(&postgres_url(ca)).unwrap(), &limits(&[("a", 1)])).await;
    follower.reaches(&limits(&[("a", 1)])).await;

    let refusal = Store::new(&postgres_url(other_ca)).unwrap().migrate().await.unwrap_err();
    assert!(refusal.to_string().contains("invalid peer certificate"), "{refusal}");
    let doubter = Control::with_flags(&postgres_url(ca), &nats_url, &["--nats-ca", other_ca]).await;
    eventually("the log names the cause", async || doubter.process.log().contains("invalid peer certificate")).await;
    for log in [control.process.log(), doubter.process.log()] {
        assert!(!log.contains(PASSWORD) && !log.contains(ENCODED_PASSWORD), "{log}");
    }
}
