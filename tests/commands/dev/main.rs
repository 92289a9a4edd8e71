//! Runs the whole stack on loopback until SIGINT or SIGTERM.

use std::fs;

use tokio::signal::unix::{SignalKind, signal};
use weir_tests::{Limiter, Plane, Stack, binary, repository};

#[tokio::main]
async fn main() {
    eprintln!("Building Weir");
    for name in ["weir", "weir-operator", "weir-control"] {
        binary(name);
    }

    let mut interrupt = signal(SignalKind::interrupt()).unwrap();
    let mut terminate = signal(SignalKind::terminate()).unwrap();
    tokio::select! {
        () = run() => {}
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
    // It is absent if we were stopped while starting.
    let _ = fs::remove_file(repository(".dev/env"));
}

async fn run() {
    eprintln!("Starting Kubernetes, Postgres, NATS, Redis, Weir and Envoy");
    let stack = Stack::around(Plane::start().await, Limiter::builder().flag("--redis-timeout", "1s")).await;
    let environment = environment(&stack);
    fs::create_dir_all(repository(".dev")).unwrap();
    // In one step, because scripts wait for the file to appear.
    fs::write(repository(".dev/env.new"), &environment).unwrap();
    fs::rename(repository(".dev/env.new"), repository(".dev/env")).unwrap();

    println!(
        "\nReady. This is in .dev/env:\n\n{environment}\nIn another terminal:\n\n  \
         set -a; . .dev/env; set +a\n  \
         .tools/bin/kubectl apply -f examples/rules.yaml\n  \
         .tools/bin/kubectl wait ratelimitrules --all --for=condition=Ready\n  \
         for i in $(seq 11); do curl -si -X POST $GATEWAY_URL/login | head -1; done\n\n\
         Ctrl-C stops everything and deletes its data."
    );
    std::future::pending().await
}

fn environment(Stack { gateway, limiters, plane, .. }: &Stack) -> String {
    let limiter_urls: Vec<_> = limiters.iter().map(|limiter| limiter.url.as_str()).collect();
    let variables = [
        ("KUBECONFIG", plane.kubernetes.kubeconfig.to_str().unwrap()),
        ("GATEWAY_URL", &gateway.url),
        ("LIMITER_URLS", &limiter_urls.join(",")),
        ("CONTROL_URL", &plane.control.url),
        ("CONTROL_TOKEN", &plane.control.token),
    ];
    variables.map(|(name, value)| format!("{name}={value}\n")).concat()
}
