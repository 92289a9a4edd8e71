//! The engine in the service's own process.

use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use tokio::runtime::Handle;
use weir_core::{AttributePolicy, Check, Decision, HeaderStyles, NamedKey, Part, Phase, REQUEST_ID, Shape};
use weir_engine::rule_files::{self, LoadErrors, Watcher};
use weir_engine::{Engine, EngineConfig};

use crate::Answer;
use crate::answer::{Said, Slots};
use crate::limiter::{Outcome, Started, joined};

/// The settings of a limiter that runs in this process.
#[derive(Clone, Default)]
pub struct InProcess {
    /// Give it a Redis for replicas to share their counters.
    pub engine: EngineConfig,
    pub attributes: AttributePolicy,
    pub headers: HeaderStyles,
}

pub(crate) struct Local {
    engine: Engine,
    is_in_memory: bool,
    headers: HeaderStyles,
    _watcher: Watcher,
}

impl Local {
    pub fn start(rules: &Path, settings: InProcess) -> Result<Self, LoadErrors> {
        let is_in_memory = settings.engine.redis.is_none();
        let engine = Engine::new(settings.engine);
        let (enforcing, connecting) = (engine.clone(), engine.clone());
        let watcher = rule_files::watch(rules, &settings.attributes, move |set| enforcing.set_rules(set))?;
        if let Ok(runtime) = Handle::try_current() {
            runtime.spawn(async move { connecting.connect().await });
        }
        Ok(Self { engine, is_in_memory, headers: settings.headers, _watcher: watcher })
    }

    pub fn decide(self: &Arc<Self>, check: &crate::Check, phase: Phase) -> Started {
        let check = check.to_core(phase);
        if !self.is_in_memory {
            let (local, check) = (self.clone(), owned(&check));
            let asking = async move { Outcome::Ok(local.answer(local.engine.check(&check).await?, &check)) };
            return Started::Pending(Box::pin(async {
                match joined(tokio::spawn(asking).await) {
                    Some(outcome) => Ok(in_turn(outcome?).await),
                    // The runtime is shutting down.
                    None => std::future::pending().await,
                }
            }));
        }
        match self.decide_in_memory(&check) {
            Ok(decision) if decision.delay().is_zero() => Started::Done(Ok(self.answer(decision, &check))),
            Ok(decision) => {
                let answer = self.answer(decision, &check);
                Started::Pending(Box::pin(async { Ok(in_turn(answer).await) }))
            }
            Err(error) => Started::Done(Err(error)),
        }
    }

    fn decide_in_memory(&self, check: &Check) -> Result<Decision, crate::Error> {
        Ok(self.engine.memory().decide(&self.engine.rules(), check, Timestamp::now())?)
    }

    fn answer(self: &Arc<Self>, decision: Decision, check: &Check) -> Answer {
        let took_a_slot =
            decision.outcomes.iter().any(|o| o.op.quota.shape == Shape::Slots && o.cost > 0 && o.passes());
        let slots = (took_a_slot && decision.allowed()).then(|| {
            let (local, mut report) =
                (self.clone(), Check { slots_only: true, ..owned(check).with_phase(Phase::Report) });
            if let Some(id) = &decision.request_id {
                report.parts[0].attributes.insert(REQUEST_ID, id.clone().into_bytes());
            }
            // A report fails only if the rules have changed, and then the slot frees itself after its window.
            if self.is_in_memory {
                Slots::freed_now(move || drop(local.decide_in_memory(&report)))
            } else {
                Slots::freed_by_task(move || async move { drop(local.engine.check(&report).await) })
            }
        });
        Answer { said: Said::Here(decision, self.headers), slots }
    }
}

/// Waits for a LeakyBucket.
async fn in_turn(answer: Answer) -> Answer {
    if let Said::Here(decision, _) = &answer.said
        && !decision.delay().is_zero()
    {
        tokio::time::sleep(decision.delay()).await;
    }
    answer
}

fn owned(check: &Check) -> Check<'static> {
    let part =
        |part: &Part| Part { attributes: part.attributes.clone().into_owned(), cost: part.cost, phase: part.phase };
    let key = |NamedKey { rule, values }: &NamedKey| NamedKey {
        rule: rule.to_string().into(),
        values: values.iter().map(|value| value.to_vec().into()).collect(),
    };
    let parts = check.parts.iter().map(part).collect();
    Check { keys: check.keys.iter().map(key).collect(), ..Check::of_parts(parts) }.in_domains(check.domains.to_string())
}
