//! Runs the whole stack on loopback until SIGINT or SIGTERM.

mod demo;

use std::fs;

use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};
use weir_tests::{Kubernetes, Limiter, Plane, Stack, binary, repository};

/// Runs the whole stack on loopback until Ctrl-C, and writes its addresses to .dev/env.
#[derive(Parser)]
#[command(name = "scripts/dev")]
struct Cli {
    /// Apply example rules, and send the traffic of made-up customers
    #[arg(long)]
    demo: bool,
}

#[tokio::main]
async fn main() {
    let cli = Cli::parse();
    eprintln!("Building Weir");
    for name in ["weir", "weir-operator", "weir-control"] {
        binary(name);
    }

    let mut interrupt = signal(SignalKind::interrupt()).unwrap();
    let mut terminate = signal(SignalKind::terminate()).unwrap();
    tokio::select! {
        () = run(cli) => {}
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
    // It is absent if we were stopped while starting.
    let _ = fs::remove_file(repository(".dev/env"));
}

async fn run(cli: Cli) {
    eprintln!("Starting Kubernetes, Postgres, NATS, Redis, Weir and Envoy");
    let plane = Plane::around(Kubernetes::start().await, &[], &["--paid-plans", "pro"]).await;
    let limiter = Limiter::builder().flag("--redis-timeout", "1s").flag("--paid-plans", "pro");
    let stack = Stack::around(plane, limiter.flag("--usage-interval", "1s")).await;
    if cli.demo {
        demo::prepare(&stack).await;
    }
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
         Sign in to the admin UI (scripts/dev --demo fills its pages):\n\n  {}/#token={}\n\n\
         Ctrl-C stops everything and deletes its data.",
        stack.plane.control.url, stack.plane.control.token
    );
    if cli.demo {
        demo::send_traffic(&stack).await;
    }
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
