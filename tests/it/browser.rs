//! Runs the Playwright tests of `ui/tests` in Chromium, against the whole stack.

use std::process::Command;

use weir_tests::programs::output;
use weir_tests::{Control, Kubernetes, Limiter, Nats, Operator, Plane, Postgres, Stack};
use weir_tests::{free_port, repository, tool};

const OIDC_SECRET: &str = "a-secret-for-the-browser-tests";

#[tokio::test]
async fn the_admin_ui_works_in_a_browser() {
    let ui = repository("ui");
    let playwright = ui.join("node_modules/.bin/playwright");
    if !playwright.exists() {
        output(Command::new("npm").args(["ci", "--prefer-offline", "--no-audit", "--no-fund"]).current_dir(&ui));
    }
    // The tests start the provider themselves. `weir-control` first asks it when someone signs in.
    let issuer = format!("http://127.0.0.1:{}", free_port());
    let stack = Stack::around(plane(&issuer).await, Limiter::builder().flag("--paid-plans", "pro")).await;

    let mut tests = tokio::process::Command::new(playwright);
    tests.arg("test").current_dir(ui).kill_on_drop(true);
    tests.env("CHROMIUM", tool("chromium").get_program()).env("KUBECTL", tool("kubectl").get_program());
    tests.env("KUBECONFIG", &stack.plane.kubernetes.kubeconfig);
    tests.env("GATEWAY_URL", &stack.gateway.url).env("LIMITER_URL", &stack.limiters[0].url);
    tests.env("CONTROL_URL", &stack.plane.control.url).env("CONTROL_TOKEN", &stack.plane.control.token);
    tests.env("OIDC_ISSUER", issuer).env("OIDC_SECRET", OIDC_SECRET);
    let run = tests.output().await.expect("Node.js is on PATH");

    println!("{}{}", String::from_utf8_lossy(&run.stdout), String::from_utf8_lossy(&run.stderr));
    assert!(run.status.success(), "a browser test failed; its screenshot is in ui/test-results");
}

/// A control plane that knows its own address, as single sign-on needs.
async fn plane(issuer: &str) -> Plane {
    let (kubernetes, postgres, nats) = tokio::join!(Kubernetes::start(), Postgres::start(), Nats::start());
    kubernetes.install_crds().await;
    let (port, postgres_url, nats_url) = (free_port(), postgres.url(), nats.url());
    let flags = [
        ["--public-url", &format!("http://127.0.0.1:{port}")],
        ["--oidc-issuer", issuer],
        ["--oidc-client-id", "weir"],
        ["--oidc-client-secret", OIDC_SECRET],
        ["--oidc-support-groups", "support"],
        ["--oidc-viewer-groups", "viewer"],
        ["--paid-plans", "pro"],
    ];
    let token = format!("{:032x}", rand::random::<u128>());
    let control = Control::launch(port, token, &postgres_url, &nats_url, flags.as_flattened()).await;
    let operator = Operator::with_flags(&kubernetes.kubeconfig, &postgres_url, &[]).await;
    Plane { operator, control, nats, postgres, kubernetes }
}
