//! The links, manifests and commands of every page of the manual.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use regex::Regex;
use weir_tests::{Limiter, binary, repository};

use super::Folder;

#[derive(Default)]
pub struct Page {
    path: PathBuf,
    links: Vec<String>,
    anchors: Vec<String>,
    /// Each with its language.
    blocks: Vec<(String, String)>,
}

impl Page {
    pub fn read(path: impl AsRef<Path>) -> Self {
        let mut page = Self { path: repository("").join(path), ..Self::default() };
        let (mut text, mut language) = (String::new(), String::new());
        for event in Parser::new_ext(&fs::read_to_string(&page.path).unwrap(), Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(name))) => {
                    (text, language) = (String::new(), name.into_string());
                }
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::Text(more) | Event::Code(more) => text += &more,
                Event::End(TagEnd::CodeBlock) => page.blocks.push((std::mem::take(&mut language), text.clone())),
                Event::End(TagEnd::Heading(_)) => {
                    let kept = text.replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "");
                    page.anchors.push(kept.to_lowercase().replace(' ', "-"));
                }
                _ => {}
            }
        }
        page
    }

    fn all() -> Vec<Self> {
        let files = ["", "docs", "docs/gateways"].into_iter().flat_map(|dir| fs::read_dir(repository(dir)).unwrap());
        let files = files.map(|file| file.unwrap().path());
        files.filter(|path| path.extension().is_some_and(|extension| extension == "md")).map(Self::read).collect()
    }

    /// The first block of code that has these words.
    pub fn block(&self, words: &str) -> String {
        self.blocks.iter().find(|(_, code)| code.contains(words)).unwrap_or_else(|| panic!("no {words}")).1.clone()
    }
}

/// The blocks of every page that are in this language and match the pattern. There must be some.
fn blocks(language: &str, pattern: &str) -> Vec<String> {
    let pattern = Regex::new(&format!("(?m){pattern}")).unwrap();
    let all = Page::all().into_iter().flat_map(|page| page.blocks);
    let found: Vec<_> = all.filter(|(own, code)| own == language && pattern.is_match(code)).map(|b| b.1).collect();
    assert!(!found.is_empty(), "no block has {pattern}");
    found
}

#[test]
fn every_relative_link_leads_to_a_file_and_a_heading_and_every_page_has_a_link() {
    let (pages, mut broken, mut linked) = (Page::all(), Vec::new(), vec![repository("README.md")]);
    for page in &pages {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            if !target.exists() || (!anchor.is_empty() && !Page::read(&target).anchors.iter().any(|a| a == anchor)) {
                broken.push(format!("{}: {link}", page.path.display()));
            }
            linked.extend(Some(target).filter(|_| !file.is_empty()));
        }
    }
    let linked: Vec<_> = linked.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let lost = pages.iter().filter(|page| !linked.contains(&page.path.canonicalize().unwrap()));
    broken.extend(lost.map(|page| format!("nothing links to {}", page.path.display())));
    assert_eq!(broken, [""; 0]);
}

#[test]
fn every_manifest_and_short_form_validates() {
    for text in blocks("yaml", "^(apiVersion: weir.dev|rules:$)") {
        let run = Folder::with(&[("page.yaml", &text)]).weir("validate page.yaml");
        assert_eq!(run.code, 0, "{text}{}", run.stdout);
    }
}

#[test]
fn every_scenario_passes_on_the_example_rules() {
    for text in blocks("yaml", "^scenarios:") {
        Folder::with(&[("page.yaml", &text)]).weir("test page.yaml --rules examples/rules.yaml").exits(0);
    }
}

#[test]
fn every_command_on_files_works_and_prints_what_is_shown() {
    const ON_FILES: &str = "weir (validate|explain|test|replay|import) ";
    for commands in blocks("sh", &format!("^{ON_FILES}")) {
        let commands: Vec<_> = commands.lines().filter(|line| !line.starts_with("kubectl ")).collect();
        Folder::with(&[]).shell(&commands.join("\n")).exits(0);
    }
    for session in blocks("console", &format!(r"^\$ {ON_FILES}")) {
        let folder = Folder::with(&[]);
        let commands = session.lines().filter_map(|line| line.strip_prefix("$ "));
        let printed =
            commands.map(|command| format!("$ {command}\n{}", folder.shell(&format!("{command} 2>&1")).stdout));
        assert_eq!(printed.collect::<String>(), session);
    }
}

#[test]
fn every_command_of_ours_has_valid_flags() {
    let command = Regex::new(r"(?m)(?:^|^\$ |-- )(weir(?:-operator|-control)?) ([^#<>|&;\n]*)").unwrap();
    let folder = Folder::with(&[]);
    for block in [blocks("sh", "weir"), blocks("console", "weir")].concat() {
        for (line, [name, arguments]) in command.captures_iter(&block.replace("\\\n", "")).map(|c| c.extract()) {
            // What stands before `--help` is parsed, and nothing is run.
            let run = folder.shell(&format!("set +u; {:?} {arguments} --help", binary(name).get_program()));
            assert_eq!(run.code, 0, "{line}: {}", run.stderr);
        }
    }
}

#[tokio::test]
async fn the_curl_commands_get_the_answers_that_are_promised() {
    // So that no window ends, and no token returns, on a slow machine.
    let rules = fs::read_to_string(repository("examples/rules.yaml")).unwrap().replace("window: 1m", "window: 365d");
    let limiter = Limiter::builder().rules(&rules).start().await;
    let run = |page: &str| {
        let commands = Page::read(page).block(":8080/v1/check").replace(":8080", &format!(":{}", limiter.http_port));
        Folder::with(&[]).shell(&commands).exits(0).to_owned()
    };

    let logins = run("README.md");
    let statuses: Vec<_> = logins.lines().map(|line| line.rsplit(' ').next().unwrap()).collect();
    assert_eq!(statuses, [&["200"; 10][..], &["429"]].concat());
    assert!(run("docs/http-api.md").contains(r#""allowed":true,"limit":100,"remaining":99"#));
}
