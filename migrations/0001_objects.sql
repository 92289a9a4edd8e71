-- One row. Every change locks it first, which is what makes revisions commit in order.
create table state (
    only_row boolean primary key default true check (only_row),
    epoch text not null default gen_random_uuid(),
    revision bigint not null default 0
);
insert into state default values;

create table revisions (
    revision bigint primary key,
    -- A restored database hands out the same numbers again, but never the same stamps.
    stamp text not null default gen_random_uuid(),
    committed_at timestamptz not null default now(),
    object_ids text[] not null
);
insert into revisions (revision, object_ids) values (0, '{}');

-- Rules and overrides.
create table objects (
    id text primary key,
    kind text not null check (kind in ('rule', 'override')),
    name text not null,
    -- Secret values are already digests.
    spec jsonb not null,
    domain text not null generated always as (spec ->> 'domain') stored,
    customer text generated always as (spec ->> 'customer') stored,
    starts_at timestamptz,
    expires_at timestamptz,

    -- All null for an object made through the admin API.
    cluster text,
    namespace text,
    uid text,
    generation bigint,

    -- An administrator has put this rule in Shadow, whatever its spec says.
    shadow_until timestamptz,
    -- An older rule has this name in this domain.
    outranked boolean not null default false,
    -- The audit log has recorded the end.
    expired boolean not null default false,
    published boolean not null generated always as (not outranked and not (expired and kind = 'override')) stored,

    version bigint not null default 1,
    revision bigint not null,
    created_at timestamptz not null,
    created_by text not null,
    updated_at timestamptz not null default now(),
    updated_by text not null,
    check (num_nulls(cluster, namespace, uid, generation) in (0, 4))
);
create index objects_rule_name on objects (name, domain) where kind = 'rule';
create index objects_customer on objects (customer) where customer is not null;
create index objects_ending on objects (expires_at) where not expired;
create index objects_shadowed on objects (shadow_until) where shadow_until is not null;

create table audit (
    id bigint generated always as identity primary key,
    at timestamptz not null default now(),
    -- Null when nothing that limiters enforce has changed.
    revision bigint,
    actor text not null,
    source text not null check (source in ('kubernetes', 'admin', 'system')),
    action text not null,
    kind text not null,
    object_id text,
    domain text,
    name text,
    customer text,
    reason text,
    before jsonb,
    after jsonb
);
create index audit_object on audit (object_id, id);

-- The clusters whose operators write here. The uid keeps a second cluster from using the same name.
create table clusters (
    name text primary key,
    uid text
);

-- The last heartbeat of each limiter process.
create table limiters (
    id text primary key,
    name text not null,
    region text,
    version text not null,
    sequence bigint not null,
    epoch text not null,
    revision bigint not null,
    refused text[] not null,
    -- Null for counters in memory.
    redis_up boolean,
    leaving boolean not null,
    seen_at timestamptz not null default now()
);
