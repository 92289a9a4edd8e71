//! Listing, granting, extending and revoking overrides.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
use jiff::Timestamp;
use weir_api::admin::{
    self as api, ExtendOverride, FieldError, HiddenBy, OverrideFilter, OverridePage, OverrideQuery, OverrideState,
    RevokeOverride, Source,
};
use weir_core::{Finding, Override, OverrideMeta, OverrideSource, OverrideSpec, Problem, RuleSet};
use weir_store::admin::{OverrideRow, Stage};
use weir_store::{Change, Draft, Kind};

use super::auth::{Asker, Who};
use super::error::{Error, Result};
use super::input::{self, Body, Paging, Query};
use super::subjects::subject;
use super::{Admin, audit, caps, catalog, explain};

pub async fn list(State(admin): State<Admin>, Query(query): Query<OverrideQuery>) -> Result<Json<OverridePage>> {
    let paging = Paging::new(query.cursor.as_deref(), query.limit)?;
    let stage = query.state.map(|state| match state {
        OverrideFilter::Active => Stage::Active,
        OverrideFilter::Scheduled => Stage::Scheduled,
        OverrideFilter::EndingSoon => Stage::EndingSoon,
        OverrideFilter::Expired => Stage::Ended,
    });
    let customer_prefix = query.customer.as_deref().map(str::trim);
    if let Some(start) = customer_prefix.filter(|start| !start.starts_with("sha256:")) {
        admin.subject_in_url("customer", None, start)?;
    }
    let filter = weir_store::admin::OverrideFilter {
        stage,
        customer_prefix,
        domain: query.domain.as_deref(),
        after: paging.after.clone(),
        limit: paging.to_fetch(),
    };
    let mut items = present_all(&admin, admin.store.overrides(filter).await?).await?;
    let next_cursor = paging.cut(&mut items, |last| {
        let end = last.spec.expires_at.filter(|_| stage == Some(Stage::EndingSoon));
        (end.unwrap_or(last.created_at), last.id.clone())
    });
    Ok(Json(OverridePage { items, next_cursor }))
}

pub async fn get(State(admin): State<Admin>, Path(id): Path<String>) -> Result<Json<api::Override>> {
    let row = admin.store.override_row(&id).await?.ok_or(weir_store::Error::NotFound)?;
    let mut found = present_all(&admin, vec![row]).await?.remove(0);
    let set = admin.catalog().await?.set;
    if let Some(compiled) = set.override_by_id(&id) {
        (found.findings, found.hidden_by) = findings(&set, compiled);
    }
    Ok(Json(found))
}

pub async fn create(
    State(admin): State<Admin>,
    Extension(asker): Who,
    Body(spec): Body<OverrideSpec>,
) -> Result<(StatusCode, Json<api::Override>)> {
    let grant = admin.validate(new_meta(), spec)?;
    admin.may_grant(&asker, &grant, &admin.catalog().await?.set)?;
    let mut change = admin.store.change(asker.actor()).await?;
    put(&mut change, grant.meta(), grant.spec(), false).await?;
    change.commit().await?;
    Ok((StatusCode::CREATED, get(State(admin), Path(grant.meta().id.clone())).await?))
}

pub async fn extend(
    State(admin): State<Admin>,
    Extension(asker): Who,
    Path(id): Path<String>,
    Body(extend): Body<ExtendOverride>,
) -> Result<Json<api::Override>> {
    let (reason, set) = (input::text("reason", &extend.reason)?, admin.catalog().await?.set);
    let mut change = admin.store.change(asker.actor()).await?;
    let row = editable(&mut change, &id, Some(extend.version)).await?;
    if row.revoked {
        return Err(Error::conflict(
            "It has been revoked. Grant a new one, or revert the revocation in the audit log.",
        ));
    }
    let spec = OverrideSpec { expires_at: Some(extend.expires_at), permanent: None, ..row.object.override_spec()? };
    replace(&admin, &asker, change.called("extended").because(reason), &set, &row, spec).await?;
    change.commit().await?;
    get(State(admin), Path(id)).await
}

pub async fn revoke(
    State(admin): State<Admin>,
    Extension(asker): Who,
    Path(id): Path<String>,
    Body(revoke): Body<RevokeOverride>,
) -> Result<Json<api::Override>> {
    let reason = input::text("reason", &revoke.reason)?;
    let mut change = admin.store.change(asker.actor()).await?;
    let row = editable(&mut change, &id, Some(revoke.version)).await?;
    end(&asker, change.called("revoked").because(reason), &row).await?;
    change.commit().await?;
    get(State(admin), Path(id)).await
}

pub fn new_meta() -> OverrideMeta {
    let id = format!("{:032x}", rand::random::<u128>());
    OverrideMeta {
        name: format!("admin-{}", &id[..8]),
        id,
        source: OverrideSource::Admin,
        created_at: Timestamp::now(),
    }
}

impl Admin {
    /// Compiles an override that is about to be stored, and so must not have ended.
    pub(super) fn validate(&self, meta: OverrideMeta, mut spec: OverrideSpec) -> Result<Override> {
        let has_ended = spec.expires_at.is_some_and(|end| end <= Timestamp::now());
        // An address is stored as it is counted, so that the page of that address finds its override.
        if let Some(attribute @ weir_core::CLIENT_IP) = spec.attribute.as_deref() {
            spec.customer = self.seal(attribute, &spec.customer);
        }
        let field =
            |Problem { field, message }| FieldError { field: field.trim_start_matches("spec.").to_owned(), message };
        match Override::new(meta, spec, &self.policy) {
            Ok(_) if has_ended => Err(Error::field("expiresAt", "it is in the past; give a later time")),
            Ok(compiled) => Ok(compiled),
            Err(problems) => Err(Error::fields(problems.0.into_iter().map(field).collect())),
        }
    }
}

/// An override that was made here, and that nobody has changed since the caller saw `version`.
pub async fn editable(change: &mut Change, id: &str, version: Option<i64>) -> Result<OverrideRow> {
    let row = change.override_row(id).await?.ok_or(weir_store::Error::NotFound)?;
    if let Some(api::Resource { cluster, namespace, name }) = catalog::resource(&row.object) {
        let detail =
            format!("It is the CustomerOverride {namespace}/{name} in the cluster {cluster}. Change it there.");
        return Err(Error::conflict(detail));
    }
    if version.is_some_and(|version| version != row.object.version) {
        return Err(Error::conflict(format!("{} has changed it meanwhile. Load it again.", row.object.updated_by)));
    }
    Ok(row)
}

pub async fn replace(
    admin: &Admin,
    asker: &Asker,
    change: &mut Change,
    set: &RuleSet,
    row: &OverrideRow,
    spec: OverrideSpec,
) -> Result<()> {
    caps::may_touch(asker, &row.object.override_spec()?)?;
    let grant = admin.validate(row.object.override_meta(), spec)?;
    admin.may_grant(asker, &grant, set)?;
    put(change, grant.meta(), grant.spec(), false).await
}

/// Ends an override now. Its row stays, for the list of expired ones.
pub async fn end(asker: &Asker, change: &mut Change, row: &OverrideRow) -> Result<()> {
    let (spec, now) = (row.object.override_spec()?, Timestamp::now());
    caps::may_touch(asker, &spec)?;
    if matches!(state(row, &spec, now), OverrideState::Expired | OverrideState::Revoked) {
        return Err(Error::conflict("It has already ended."));
    }
    let starts_at = spec.starts_at.filter(|&start| start < now);
    let ended = OverrideSpec { starts_at, expires_at: Some(now), permanent: None, ..spec };
    put(change, &row.object.override_meta(), &ended, true).await
}

async fn put(change: &mut Change, meta: &OverrideMeta, spec: &OverrideSpec, revoked: bool) -> Result<()> {
    change.put(&[Draft::new(Kind::Override, &meta.id, &meta.name, spec)?]).await?;
    Ok(change.mark_revoked(&meta.id, revoked).await?)
}

/// What stands in an override's way, in sentences, and the overrides that those name.
pub fn findings(set: &RuleSet, compiled: &Override) -> (Vec<String>, Vec<HiddenBy>) {
    let now = Timestamp::now();
    let found = set.override_findings(compiled, now);
    let sentence = |finding: &Finding| finding.to_string().trim_start_matches("spec.rules: ").to_owned();
    let winner = |finding: &Finding| match finding {
        Finding::Hidden { by, rules } => Some(HiddenBy {
            finding: sentence(finding),
            id: by.meta().id.clone(),
            summary: audit::override_summary(by.spec(), now),
            reason: by.spec().reason.clone(),
            rules: rules.clone(),
        }),
        _ => None,
    };
    (found.iter().map(sentence).collect(), found.iter().filter_map(winner).collect())
}

fn state(row: &OverrideRow, spec: &OverrideSpec, now: Timestamp) -> OverrideState {
    match weir_core::Stage::of(spec.starts_at, spec.expires_at, now) {
        _ if row.revoked => OverrideState::Revoked,
        weir_core::Stage::Scheduled => OverrideState::Scheduled,
        weir_core::Stage::Active => OverrideState::Active,
        weir_core::Stage::Expired => OverrideState::Expired,
    }
}

pub async fn present_all(admin: &Admin, rows: Vec<OverrideRow>) -> Result<Vec<api::Override>> {
    let (fleet, now) = (admin.fleet().await?, Timestamp::now());
    let present = |row: OverrideRow| {
        let (spec, resource) = (row.object.override_spec()?, catalog::resource(&row.object));
        Ok(api::Override {
            subject: subject(spec.attribute.as_ref().unwrap_or(&admin.policy.customer_attribute), &spec.customer),
            effect: explain::effect(&spec),
            state: state(&row, &spec, now),
            source: if resource.is_some() { Source::Kubernetes } else { Source::Admin },
            rollout: fleet.rollout(&row.object),
            spec,
            resource,
            id: row.object.id,
            version: row.object.version,
            created_by: row.object.created_by,
            created_at: row.object.created_at,
            updated_at: row.object.updated_at,
            last_used_at: row.used_at,
            findings: Vec::new(),
            hidden_by: Vec::new(),
        })
    };
    rows.into_iter().map(present).collect()
}
