use super::Folder;

const COMMANDS: [&str; 13] = [
    "serve",
    "validate",
    "explain",
    "test",
    "replay",
    "import",
    "override",
    "override create",
    "override list",
    "override revoke",
    "customer",
    "status",
    "completions",
];

#[test]
fn the_help_of_each_command_has_an_example() {
    let folder = Folder::with(&[]);
    for command in COMMANDS {
        let run = folder.weir(&format!("{command} --help"));
        let (_, examples) = run.exits(0).split_once("\nExample").unwrap_or_else(|| panic!("{command} has no example"));
        assert!(examples.contains(&format!("weir {command} ")), "{examples}");
    }
}

#[test]
fn the_examples_on_files_of_the_repository_work_as_written() {
    let folder = Folder::with(&[]);
    for command in ["validate", "explain", "test", "replay", "import"] {
        let help = folder.weir(&format!("{command} --help")).stdout;
        let example = help.lines().find_map(|line| line.strip_prefix("  weir ")).unwrap();
        assert_ne!(folder.weir(example.split(" > ").next().unwrap()).exits(0), "");
    }
}

#[test]
fn wrong_usage_exits_with_2_and_names_the_mistake() {
    let folder = Folder::with(&[]);
    let create = "override create acme --url http://127.0.0.1:1 --token t --reason r";
    for (line, words) in [
        ("validate", "<PATH>"),
        ("validate examples/rules.yaml --output xml", "possible values: text, json"),
        ("explain --rules examples/rules.yaml plan", "like plan=free"),
        ("explain --rules examples/rules.yaml --at tomorrow", "RFC 3339"),
        ("explain --rules examples/rules.yaml --domain edge", "--domain: no rule has the domain \"edge\""),
        ("replay --rules examples/rules.yaml", "<LOG>"),
        ("status --url weir.example --token t", "--url: \"weir.example\" is not a URL"),
        (&format!("{create} --multiplier 2"), "--permanent"),
        (&format!("{create} --multiplier 2 --block --for 1h"), "cannot be used with"),
        (&format!("{create} --limit 5 --for 1h"), "--rule"),
    ] {
        folder.weir(line).complains(2, words);
    }
}

#[test]
fn completions_know_the_commands_and_their_flags() {
    for shell in ["bash", "zsh", "fish"] {
        let run = Folder::with(&[]).weir(&format!("completions {shell}"));
        assert!(run.exits(0).contains("replay") && run.stdout.contains("multiplier"));
    }
}
