//! Damaged files, and our trees beside what the YAML library writes and reads.

use std::collections::BTreeMap;

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde::Serialize;

use super::tests::{CLEAN, SHORT, loaded, short};
use super::yaml::{Node, Value};
use super::*;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
enum Tree {
    Null,
    Text(String),
    List(Vec<Tree>),
    Map(BTreeMap<String, Tree>),
}

impl From<&Node> for Tree {
    fn from(node: &Node) -> Self {
        match &node.value {
            Value::Scalar(text) => Self::Text(text.clone()),
            Value::List(items) => Self::List(items.iter().map(Self::from).collect()),
            Value::Map(entries) => Self::Map(entries.iter().map(|(key, node)| (key.clone(), node.into())).collect()),
            Value::Null | Value::Empty | Value::Blank => Self::Null,
        }
    }
}

fn tree() -> impl Strategy<Value = Tree> {
    let text = || r#"(a|NO|null|~|1\.10|010|<<|---|[-:#&*!|>'"%@\[\]{}, \t\n\\é\u{85}\u{a0}\u{feff}]){0,3}"#;
    prop_oneof![1 => Just(Tree::Null), 9 => text().prop_map(Tree::Text)].prop_recursive(3, 16, 4, move |tree| {
        prop_oneof![vec(tree.clone(), 0..4).prop_map(Tree::List), btree_map(text(), tree, 0..4).prop_map(Tree::Map)]
    })
}

fn parsed(text: &str) -> Result<Node, Fault> {
    let mut documents = Vec::new();
    yaml::parse(text, |document| documents.push(document));
    assert_eq!(documents.len(), 1, "{text}");
    documents.remove(0)
}

/// Each error has a line of the file and a fix.
fn load_damaged(bytes: Vec<u8>) -> Result<Option<Loaded>, TestCaseError> {
    let lines = bytes.split(|byte| b"\r\n".contains(byte)).count();
    load_bytes(Path::new("f"), bytes, &AttributePolicy::default()).map(Some).or_else(|LoadErrors(errors)| {
        let is_helpful = |error: &FileError| error.place.line <= lines + 1 && error.message.contains(';');
        prop_assert!(errors.iter().all(is_helpful), "{errors:?}");
        Ok(None)
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn what_the_library_writes_reads_back(tree in tree()) {
        let tree = Tree::List(vec![tree]);
        let text = serde_saphyr::to_string(&tree).unwrap();
        prop_assert_eq!(parsed(&text).map(|node| Tree::from(&node)), Ok(tree), "{}", text);
    }

    #[test]
    fn anchors_merge_as_the_library_merges_them(
        maps in vec((btree_map("[a-d]", "[0-9]", 0..3), vec(any::<Index>(), 0..3), any::<Index>()), 1..5),
    ) {
        let mut text = String::new();
        for (number, (own, merged, place)) in maps.into_iter().enumerate() {
            let mut entries: Vec<_> = own.iter().map(|(key, value)| format!("{key}: '{value}'")).collect();
            if number > 0 {
                let aliases: Vec<_> = merged.iter().map(|which| format!("*m{} ", which.index(number))).collect();
                let merged = if let [one] = &aliases[..] { one.clone() } else { format!("[{}]", aliases.join(", ")) };
                entries.insert(place.index(entries.len() + 1), format!("<<: {merged}"));
            }
            text += &format!("m{number}: &m{number} {{{}}}\n", entries.join(", "));
        }
        let theirs: BTreeMap<String, BTreeMap<String, String>> = serde_saphyr::from_str(&text).unwrap();
        prop_assert_eq!(parsed(&text).unwrap().read("", &mut Vec::new()), Some(theirs), "{}", text);
    }

    #[test]
    fn a_file_with_damaged_bytes_gives_rules_or_located_errors(
        text in select(vec![CLEAN, SHORT]),
        edits in vec((any::<Index>(), 0..12usize, select(vec![
            "", "\n", "\r", "[", "{", "}", ": ", "- ", "&a ", "*a", "<<: ", "\"", "~", "1e400", "-1", "\t", "é",
            "\n---\n", "? ", "!!binary ", "|\n", "\n...\n", "%YAML 1.1\n", "\u{feff}", "[]", "{}",
        ])), 1..5),
    ) {
        let mut bytes = text.as_bytes().to_vec();
        for (at, length, new) in edits {
            let at = at.index(bytes.len());
            bytes.splice(at..(at + length).min(bytes.len()), new.bytes());
        }
        load_damaged(bytes)?;
    }

    #[test]
    fn no_slip_with_whole_lines_makes_a_rule_vanish_without_an_error(
        text in select(vec![CLEAN, SHORT]),
        slips in vec((any::<Index>(), 1..12usize, 0..5), 1..4),
    ) {
        let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
        for (at, length, slip) in slips {
            let at = at.index(lines.len() + 1);
            let block: Vec<_> = lines.drain(at..(at + length).min(lines.len())).collect();
            let block = match slip {
                0 => Vec::new(),
                1 => [&block[..], &block].concat(),
                2 => block.into_iter().rev().collect(),
                3 => block.iter().map(|line| format!("  {line}")).collect(),
                _ => block.iter().map(|line| line.strip_prefix("  ").unwrap_or(line).to_owned()).collect(),
            };
            lines.splice(at..at, block);
        }
        let text = lines.join("\n");
        if let Some(loaded) = load_damaged(text.clone().into())? {
            prop_assert_eq!(loaded.set.rule_count(), text.matches("algorithm:").count(), "{}", text);
        }
    }

    #[test]
    fn the_short_form_keeps_any_rate_of_up_to_seven_decimals(digits in 1..100_000_000u32, decimals in 0..8i32) {
        let refill = f64::from(digits) / 10f64.powi(decimals);
        let set = loaded(short(&format!("algorithm: token_bucket, capacity: 9, refill_per_second: {refill}"))).unwrap().set;
        let rule = set.rule("default", "a").unwrap();
        prop_assert!((rule.spec().limit as f64 / rule.window().unwrap().as_secs_f64() / refill - 1.0).abs() < 1e-11);
    }
}
