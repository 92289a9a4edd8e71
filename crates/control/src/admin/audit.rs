//! Who changed what, when and why; and undoing a change.

use std::collections::BTreeSet;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
use jiff::Timestamp;
use serde_json::Value;
use weir_api::admin::{AuditEntry, AuditKind, AuditPage, AuditQuery, Reason, Role, Source};
use weir_core::{AttributePolicy, Mode, OverrideSpec, Rule};
use weir_store::admin::{AuditFilter, AuditRow};

use super::auth::Who;
use super::error::{Error, Result};
use super::input::{self, Body, Paging, Query};
use super::{Admin, explain, overrides};

const TIME: &str = "%-d %b %Y, %H:%M UTC";

pub async fn list(State(admin): State<Admin>, Query(query): Query<AuditQuery>) -> Result<Json<AuditPage>> {
    let paging = Paging::new(query.cursor.as_deref(), query.limit)?;
    let (kind, source) = (serde_json::json!(query.kind), serde_json::json!(query.source));
    let rule = query.object.as_deref().and_then(|object| object.split_once('/'));
    let filter = AuditFilter {
        kind: kind.as_str(),
        source: source.as_str(),
        actor: query.actor.as_deref(),
        object_id: query.object.as_deref().filter(|_| rule.is_none()),
        rule,
        before: paging.after,
        limit: paging.to_fetch(),
    };
    let mut rows = admin.store.audit(filter).await?;
    let next_cursor = paging.cut(&mut rows, |row| row.id);
    let items = rows.into_iter().filter_map(|row| present(row, &admin.policy)).collect();
    Ok(Json(AuditPage { items, next_cursor }))
}

pub async fn revert(
    State(admin): State<Admin>,
    Extension(asker): Who,
    Path(id): Path<String>,
    Body(Reason { reason }): Body<Reason>,
) -> Result<StatusCode> {
    let (reason, set) = (input::text("reason", &reason)?, admin.catalog().await?.set);
    let mut change = admin.store.change(asker.actor()).await?;
    change.called("reverted").because(reason);
    let entry = change.audit_entry(input::id(&id)?).await?;
    let Some(object_id) = entry.object_id.as_deref().filter(|_| can_be_undone(&entry)) else {
        return Err(Error::conflict("Only a change that was made here to an override or a rule can be reverted."));
    };
    if !entry.latest {
        return Err(Error::conflict("It has changed again since. Only its latest change can be reverted."));
    }
    if entry.kind == "rule" {
        if asker.role < Role::Admin {
            return Err(Error::forbidden("Only an admin may put a rule in Shadow or take it out."));
        }
        change.set_shadow(object_id, shadow_until(&entry.before).filter(|&until| until > Timestamp::now())).await?;
    } else {
        let row = overrides::editable(&mut change, object_id, None).await?;
        let earlier =
            override_spec(&entry.before).filter(|spec| spec.expires_at.is_none_or(|end| end > Timestamp::now()));
        match earlier {
            Some(spec) => overrides::replace(&admin, &asker, &mut change, &set, &row, spec).await?,
            // It did not exist, or would have ended by now.
            None => overrides::end(&asker, &mut change, &row).await?,
        }
    }
    change.commit().await?;
    Ok(StatusCode::NO_CONTENT)
}

fn can_be_undone(row: &AuditRow) -> bool {
    row.source == "admin" && matches!(&*row.kind, "rule" | "override")
}

fn override_spec(value: &Option<Value>) -> Option<OverrideSpec> {
    serde_json::from_value(value.clone()?).ok()
}

fn shadow_until(value: &Option<Value>) -> Option<Timestamp> {
    value.as_ref()?["shadowUntil"].as_str()?.parse().ok()
}

/// `None` for a kind of entry that a newer version of Weir wrote.
fn present(row: AuditRow, policy: &AttributePolicy) -> Option<AuditEntry> {
    let kind: AuditKind = serde_json::from_value(row.kind.as_str().into()).ok()?;
    let source: Source = serde_json::from_value(row.source.as_str().into()).ok()?;
    let object = match kind {
        AuditKind::Rule | AuditKind::Counter => format!("{}/{}", row.domain.as_ref()?, row.name.as_ref()?),
        _ => row.object_id.clone().unwrap_or_default(),
    };
    Some(AuditEntry {
        summary: summary(kind, &row, policy).unwrap_or_else(|| row.name.clone().unwrap_or_default()),
        revertible: row.latest && can_be_undone(&row),
        id: row.id,
        at: row.at,
        actor: row.actor,
        source,
        kind,
        action: row.action,
        object,
        reason: row.reason,
        before: row.before,
        after: row.after,
    })
}

fn summary(kind: AuditKind, row: &AuditRow, policy: &AttributePolicy) -> Option<String> {
    let name = row.name.as_deref().unwrap_or_default();
    Some(match kind {
        AuditKind::Override => {
            override_summary(&override_spec(&row.after).or_else(|| override_spec(&row.before))?, row.at)
        }
        AuditKind::Rule => match (shadow_until(&row.after), &row.before, &row.after) {
            (Some(until), ..) => format!("{name} is in Shadow until {}", until.strftime(TIME)),
            (None, ..) if shadow_until(&row.before).is_some() => format!("{name} has its own mode again"),
            (None, Some(before), Some(after)) => format!("{name}: {}", differences(before, after)?),
            // It was created or deleted.
            (None, before, after) => {
                format!("{name}: {}", rule_summary(name, after.as_ref().or(before.as_ref())?, policy)?)
            }
        },
        AuditKind::Counter => {
            let key = row.before.as_ref()?.as_object()?.iter();
            let key =
                key.map(|(attribute, value)| format!("{attribute} {}", short(value.as_str().unwrap_or_default())));
            let whose = row.customer.iter().map(|customer| short(customer)).chain(key).collect::<Vec<_>>().join(", ");
            format!("{name} for {}", if whose.is_empty() { "all callers" } else { &whose })
        }
        AuditKind::Token => format!("{name} ({})", row.after.as_ref()?["role"].as_str()?),
        AuditKind::Epoch => "The rules were recovered from the limiters' copy".to_owned(),
    })
}

/// "×10 for acme until 8 Jan 2027, 23:59 UTC". An end that has come by `at` is left out.
pub fn override_summary(spec: &OverrideSpec, at: Timestamp) -> String {
    let end = match spec.expires_at {
        Some(end) if end <= at + jiff::SignedDuration::from_secs(1) => String::new(),
        Some(end) => format!(" until {}", end.strftime(TIME)),
        None => ", permanent".to_owned(),
    };
    format!("{} for {}{end}", explain::effect(spec), short(&spec.customer))
}

/// The rule as it was then, in the words of the list of rules.
fn rule_summary(name: &str, spec: &Value, policy: &AttributePolicy) -> Option<String> {
    let rule = Rule::new(name, serde_json::from_value(spec.clone()).ok()?, policy).ok()?;
    Some(match rule.spec().mode {
        None | Some(Mode::Enforce) => rule.describe(),
        Some(mode) => format!("{} (mode {mode})", rule.describe()),
    })
}

/// "limit 100 → 200, match".
fn differences(before: &Value, after: &Value) -> Option<String> {
    let fields: BTreeSet<_> = before.as_object()?.keys().chain(after.as_object()?.keys()).collect();
    let brief = |value: &Value| match value {
        Value::Null => Some("unset".to_owned()),
        Value::String(text) if text.len() <= 32 => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    };
    let changed = fields.into_iter().filter(|&field| before[field] != after[field]);
    let described = changed.map(|field| match brief(&before[field]).zip(brief(&after[field])) {
        Some((before, after)) => format!("{field} {before} → {after}"),
        None => field.clone(),
    });
    Some(described.collect::<Vec<_>>().join(", "))
}

/// The start of a digest is enough to know it by.
fn short(value: &str) -> String {
    if weir_core::Digest::parse(value).is_some() { format!("{}…", &value[..15]) } else { value.to_owned() }
}
