//! `weir test`: scenarios on a simulated clock.

mod expectation;
mod file;
mod run;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::bail;
use clap::Args;
use serde_json::json;
use weir_engine::rule_files::{self, FileError, LoadErrors};

use crate::flags::Policy;
use crate::output::{Output, Page, Report, counted, located};

/// Run scenarios against rules on a simulated clock
#[derive(Args)]
#[command(after_help = "Example:\n  weir test examples/rules.test.yaml")]
pub struct Test {
    /// Scenario files, or folders in which every *.test.yaml is one
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,

    /// The rules to test [default: each file's `rules`, or else its folder]
    #[arg(long, value_name = "PATH")]
    rules: Option<PathBuf>,

    #[command(flatten)]
    pub output: Output,

    #[command(flatten)]
    policy: Policy,
}

impl Test {
    pub fn run(&self) -> anyhow::Result<Report> {
        let (mut page, mut results, mut failed) = (Page::default(), Vec::new(), 0);
        let mut sets = BTreeMap::new();
        for (path, suite) in self.suites()? {
            let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
            let own_rules = || suite.rules.as_ref().map_or(folder.to_owned(), |rules| folder.join(rules));
            let set = match sets.entry(self.rules.clone().unwrap_or_else(own_rules)) {
                Entry::Occupied(loaded) => loaded.into_mut(),
                Entry::Vacant(new) => {
                    let set = self.policy.load(new.key())?;
                    new.insert(set)
                }
            };
            for scenario in &suite.scenarios {
                let faults = run::run(scenario, set, &self.policy);
                let failures: Vec<_> = faults.into_iter().map(|fault| FileError::new(&path, fault)).collect();
                page.line(format!("{}  {}", if failures.is_empty() { "ok  " } else { "FAIL" }, scenario.name));
                failures.iter().for_each(|failure| _ = page.line(format!("      {failure}")));
                failed += usize::from(!failures.is_empty());
                results.push(json!({
                    "file": path.to_string_lossy(), "name": scenario.name, "passed": failures.is_empty(),
                    "failures": failures.iter().map(located).collect::<Vec<_>>(),
                }));
            }
        }
        let passed = results.len() - failed;
        page.gap().line(format!("{}: {passed} passed, {failed} failed", counted(results.len(), "scenario")));
        Ok(page.report(json!({"passed": passed, "failed": failed, "scenarios": results})).finding_if(failed > 0))
    }

    fn suites(&self) -> anyhow::Result<Vec<(Arc<Path>, file::Suite)>> {
        let (mut suites, mut errors) = (Vec::new(), Vec::new());
        for path in &self.paths {
            let mut files = rule_files::files_under(path).map_err(|error| LoadErrors(vec![error]))?;
            files.retain(|file| **file == **path || rule_files::is_scenario_file(file));
            if files.is_empty() {
                bail!("{} has no scenarios; give each scenario file a name like plans.test.yaml", path.display());
            }
            for file in files {
                let (read, faults) = file::read(&file);
                suites.extend(read.into_iter().map(|suite| (file.clone(), suite)));
                errors.extend(faults.into_iter().map(|fault| FileError::new(&file, fault)));
            }
        }
        if errors.is_empty() { Ok(suites) } else { Err(LoadErrors(errors).into()) }
    }
}
