create table tokens (
    id bigint generated always as identity primary key,
    -- SHA-256. A token is long and random, so a slow hash would add nothing.
    hash bytea not null unique,
    name text not null,
    role text not null,
    customer text,
    -- It came from --admin-token.
    first boolean not null default false,
    created_by text not null,
    created_at timestamptz not null default now(),
    expires_at timestamptz,
    last_used_at timestamptz,
    revoked_at timestamptz
);

create table sessions (
    hash bytea primary key,
    name text not null,
    role text not null,
    -- The token that it was made with, and ends with. Null after single sign-on.
    token_id bigint references tokens,
    expires_at timestamptz not null
);
create index sessions_name on sessions (name, expires_at);

-- Someone ended this override early.
alter table objects add column revoked boolean not null default false;

create index overrides_newest on objects (created_at, id) where kind = 'override';
create index overrides_starting on objects (starts_at) where starts_at is not null;
create index overrides_search on objects (lower(customer) text_pattern_ops);
create index audit_name on audit (name, domain, id);
create index audit_kind on audit (kind, id);
create index audit_source on audit (source, id);
create index audit_actor on audit (actor, id);
