use std::fs;

use tempfile::TempDir;
use weir_tests::{Process, Ready, eventually_eq, tool};

use super::{Site, plans};
use crate::serve::wire::Raw;

const CALLER: &str = "X-API-Key: ann";

async fn site() -> (Site, TempDir) {
    (Site::start(plans().flag("--attribute", "plan=X-Plan")).await, TempDir::with_prefix("weir-gateway-").unwrap())
}

/// Returns the first answer that the caller got.
async fn assert_the_example_holds(site: &Site) -> Raw {
    let first = site.assert_free_plan(CALLER.as_bytes()).await;
    site.assert_nothing_can_be_forged(CALLER).await;
    site.assert_odd_keys_are_limited().await;
    site.assert_logins_count_by_address(|name| format!("X-API-Key: {name}")).await;

    assert_eq!(site.send("GET /orders", &["X-API-Key: one", "X-API-Key: other"]).await.status, 400);

    // Weir refuses each of these, and no gateway may take that for an outage and let it through.
    let padding: Vec<_> = (0..120).map(|n| format!("X-Padding-{n}: {}", "x".repeat(200))).collect();
    let control_byte = format!("X-Odd: \x01{}", "x".repeat(20_000));
    for extra in [padding.iter().map(String::as_str).collect(), vec![&control_byte[..]], vec!["X-API-Key: other"]] {
        let (before, after) = ([&extra[..], &[CALLER]].concat(), [&[CALLER], &extra[..]].concat());
        for headers in [before, after] {
            assert_ne!(site.send("GET /orders", &headers).await.status, 200, "{:.20}", extra[0]);
        }
    }
    first
}

async fn assert_the_plan_follows_the_key_and_the_figures_reach_the_client(site: &Site) {
    let pro = site.send("GET /orders", &["X-API-Key: example-pro-key"]).await;
    assert_eq!((pro.status, pro.header("ratelimit-limit")), (200, Some("50")));
    let unlimited = site.send("GET /orders", &[]).await;
    assert_eq!((unlimited.status, unlimited.header("ratelimit-limit")), (200, None));
}

#[tokio::test]
async fn the_traefik_example_limits_and_fails_closed() {
    let (mut site, folder) = site().await;
    fs::write(folder.path().join("traefik-routes.yaml"), site.config("traefik.yaml", &[])).unwrap();
    let mut command = tool("traefik");
    command
        .args(["--global.checknewversion=false", "--providers.file.filename=traefik-routes.yaml"])
        .current_dir(&folder);
    command.arg(format!("--entrypoints.web.address=127.0.0.1:{}", site.port));
    let _traefik = Process::start("traefik", command, Ready::Port(site.port)).await;
    eventually_eq("Traefik has its routes", 200, async || site.send("GET /", &[]).await.status).await;

    assert_the_example_holds(&site).await;

    site.limiter.process.kill();
    assert_eq!(site.send("GET /orders", &[]).await.status, 500);
}

#[tokio::test]
async fn the_caddy_example_limits_and_keeps_logins_closed() {
    let (mut site, folder) = site().await;
    let patient = [("_timeout 1s", "_timeout 60s"), ("_timeout 2s", "_timeout 60s"), ("duration 5s", "duration 50s")];
    fs::write(folder.path().join("Caddyfile"), site.config("Caddyfile", &patient)).unwrap();
    let mut command = tool("caddy");
    command.arg("run").current_dir(&folder).env("XDG_CONFIG_HOME", folder.path()).env("XDG_DATA_HOME", folder.path());
    let _caddy = Process::start("caddy", command, Ready::Log("serving initial configuration")).await;

    assert_eq!(assert_the_example_holds(&site).await.header("ratelimit-remaining"), Some("1"));
    assert_the_plan_follows_the_key_and_the_figures_reach_the_client(&site).await;
    site.assert_only_logins_are_closed_while_weir_is_down(CALLER).await;
}

#[tokio::test]
async fn the_nginx_example_limits_and_keeps_logins_closed() {
    let (mut site, folder) = site().await;
    let paths =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path {kind};")).concat();
    let config = format!(
        "daemon off; master_process off; pid pid; error_log stderr; events {{}}
        http {{ access_log off; large_client_header_buffers 4 32k; {paths}\n{} }}",
        site.config("nginx.conf", &[("_timeout 1s", "_timeout 60s")])
    );
    fs::write(folder.path().join("nginx.conf"), config).unwrap();
    let mut command = tool("nginx");
    command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder.path());
    let _nginx = Process::start("nginx", command, Ready::Port(site.port)).await;

    assert_eq!(assert_the_example_holds(&site).await.header("ratelimit-remaining"), Some("1"));
    assert_the_plan_follows_the_key_and_the_figures_reach_the_client(&site).await;
    site.assert_only_logins_are_closed_while_weir_is_down(CALLER).await;
}
