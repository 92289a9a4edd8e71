use crate::{Actor, Result, Store};

impl Store {
    /// Audits, once each, the rules, overrides and Shadow periods that have ended. Returns how many there were.
    ///
    /// Limiters have already ended them by their own clocks, so an object keeps its revision.
    pub async fn record_expiries(&self) -> Result<usize> {
        let due = "select exists (select from objects where not expired and expires_at <= now())
                       or exists (select from objects where shadow_until <= now())";
        if !sqlx::query_scalar::<_, bool>(due).fetch_one(&self.pool).await? {
            return Ok(0);
        }
        let mut change = self.change(Actor::System).await?;
        for statement in [EXPIRE_OBJECTS, END_SHADOWS] {
            let query = sqlx::query_scalar(statement).bind(change.revision).bind(Actor::System.name());
            let ids: Vec<String> = query.fetch_all(change.connection()).await?;
            change.touched.extend(ids);
        }
        let count = change.touched.len();
        if count > 0 {
            change.commit().await?;
        }
        Ok(count)
    }
}

const EXPIRE_OBJECTS: &str = "
    with ended as (update objects set expired = true where not expired and expires_at <= now() returning *)
    insert into audit (revision, actor, source, action, kind, object_id, domain, name, customer, reason, before)
    select $1, $2, 'system', 'expired', kind, id, domain, name, customer, spec ->> 'reason', spec from ended
    returning object_id";

const END_SHADOWS: &str = "
    with ended as (update objects set shadow_until = null where shadow_until <= now() returning *)
    insert into audit (revision, actor, source, action, kind, object_id, domain, name, reason)
    select $1, $2, 'system', 'unshadowed', kind, id, domain, name, 'Its time in Shadow ended' from ended
    returning object_id";
