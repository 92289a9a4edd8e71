//! Runs the code in `docs/clients.md`.

use std::process::Command;

use weir_tests::programs::output;
use weir_tests::{Limiter, repository};

use super::{free_plan, limiter};

/// The first block of this language on a page of the docs.
pub fn code_block(page: &str, language: &str) -> String {
    let page = std::fs::read_to_string(repository(page)).unwrap();
    page.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0.to_owned()
}

#[tokio::test]
async fn the_python_and_javascript_examples_are_allowed_twice_then_denied_and_fail_open() {
    for (language, program) in [("python", &["python3", "-c"][..]), ("js", &["node", "--input-type=module", "-e"])] {
        let mut limiter = limiter(&[free_plan()]).start().await;
        // A loaded machine must not look like an outage.
        let code = code_block("docs/clients.md", language)
            .replace("timeout=0.1", "timeout=60")
            .replace("timeout(100)", "timeout(60000)");
        let run = |limiter: &Limiter| {
            let mut command = Command::new(program[0]);
            command.args(&program[1..]).arg(code.replace("http://127.0.0.1:8080", &limiter.url)).env("no_proxy", "*");
            output(&mut command)
        };

        let printed = [run(&limiter), run(&limiter), run(&limiter)];
        assert_eq!(printed[..2], ["go ahead\n"; 2], "{language}");
        assert!(printed[2].starts_with("retry in 43"), "{language}: {printed:?}");

        limiter.process.kill();
        assert_eq!(run(&limiter), "go ahead\n", "{language}");
    }
}
