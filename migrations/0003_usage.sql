-- The numbers of the batches that have been applied from each limiter process. A hole is a batch that never came.
create table usage_sources (
    source text primary key,
    applied int8multirange not null,
    seen_at timestamptz not null default now()
);

-- Those who have usage rows of their own.
create table customers (
    name text primary key,
    plan text,
    paying boolean not null,
    seen_at timestamptz not null
) with (fillfactor = 80);
create index customers_search on customers (lower(name) text_pattern_ops);

-- Exact totals. The customer '' is the overflow row.
create table usage (
    grain text collate "C" not null check (grain in ('minute', 'hour', 'day', 'month')),
    start timestamptz not null,
    customer text collate "C" not null,
    domain text collate "C" not null,
    rule text collate "C" not null,
    allowed_cost bigint not null,
    denied_cost bigint not null,
    allowed bigint not null,
    denied bigint not null,
    would_deny bigint not null,
    primary key (grain, start, customer, domain, rule)
) with (fillfactor = 80);
create index usage_customer on usage (customer, grain, start);
create index usage_rule on usage (rule, grain, start);

-- Numbers of checks, for charts and rankings. In a ranking, the name '' sums all that are past the cap.
create table tallies (
    facet text collate "C" not null,
    grain text collate "C" not null check (grain in ('minute', 'hour', 'day')),
    start timestamptz not null,
    domain text collate "C" not null,
    rule text collate "C" not null,
    name text collate "C" not null,
    allowed bigint not null,
    denied bigint not null,
    would_deny bigint not null,
    touched_at timestamptz not null default now(),
    primary key (facet, grain, start, domain, rule, name)
) with (fillfactor = 80);

-- The fullest counter of each customer under each calendar rule.
create table quotas (
    customer text not null,
    domain text not null,
    rule text not null,
    counter text not null,
    used bigint not null,
    quota bigint not null check (quota > 0),
    share double precision not null generated always as (used::double precision / quota) stored,
    resets_at timestamptz not null,
    seen_at timestamptz not null,
    primary key (customer, domain, rule)
) with (fillfactor = 80);

-- A recent request to each counter, filed under each customer, user, address and key that it names.
create table callers (
    attribute text not null,
    value text not null,
    counter text not null,
    domain text not null,
    rule text not null,
    customer text,
    attributes jsonb not null,
    seen_at timestamptz not null,
    denied_at timestamptz,
    primary key (value, attribute, counter)
);
create index callers_search on callers (lower(value) text_pattern_ops);
create index callers_age on callers ((customer is null), seen_at);

create table denials (
    id bigint generated always as identity primary key,
    at timestamptz not null,
    domain text not null,
    rule text not null,
    enforced boolean not null,
    count bigint not null,
    customer text,
    -- Each as `attribute value`, the one to show first.
    subjects text[] not null,
    attributes jsonb not null,
    retry_after_seconds bigint,
    degraded boolean not null,
    explanation text not null
);
create index denials_subjects on denials using gin (subjects) with (fastupdate = off);
create index denials_rule on denials (rule, id);
create index denials_enforced on denials (enforced, id);
create index denials_age on denials ((customer is null), id);

create table override_uses (
    id text primary key,
    used_at timestamptz not null
);
