-- Each part of one statement sees the table as it was before, so `earlier` holds the old specs.
with drafts as (
    select draft.*, (select spec from objects where objects.id = draft.id) as earlier
    from unnest(
        $1::text[], $2::text[], $3::text[], $4::text[]::jsonb[], $5::timestamptz[], $6::timestamptz[], $7::text[],
        $8::text[], $9::text[], $10::bigint[], $11::timestamptz[], $12::text[], $13::text[]
    ) as draft (
        id, kind, name, spec, starts_at, expires_at, cluster, namespace, uid, generation, created_at, actor, reason
    )
), written as (
    insert into objects as stored (
        id, kind, name, spec, starts_at, expires_at, cluster, namespace, uid, generation,
        created_at, created_by, updated_by, revision, outranked
    )
    -- A rule that is new to a domain gets its name when the change commits.
    select id, kind, name, spec, starts_at, expires_at, cluster, namespace, uid, generation,
           created_at, actor, actor, $14, kind = 'rule'
    from drafts
    on conflict (id) do update set
        name = excluded.name,
        spec = excluded.spec,
        starts_at = excluded.starts_at,
        expires_at = excluded.expires_at,
        uid = excluded.uid,
        generation = excluded.generation,
        created_at = case when stored.cluster is null then stored.created_at else excluded.created_at end,
        shadow_until = case when stored.uid is not distinct from excluded.uid then stored.shadow_until end,
        outranked = excluded.outranked and (stored.outranked or stored.domain <> excluded.spec ->> 'domain'),
        expired = stored.expired and coalesce(excluded.expires_at <= now(), false),
        version = stored.version + 1,
        revision = excluded.revision,
        updated_at = now(),
        updated_by = excluded.updated_by
)
insert into audit (revision, actor, source, action, kind, object_id, domain, name, customer, reason, before, after)
select $14, actor, $15, coalesce($16, case when earlier is null then 'created' else 'updated' end), kind, id,
       spec ->> 'domain', name, spec ->> 'customer', coalesce(reason, spec ->> 'reason'), earlier, spec
from drafts
where earlier is distinct from spec
