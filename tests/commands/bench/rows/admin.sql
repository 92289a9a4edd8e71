-- What 30 days leave behind if each of 10,000 customers is active in every hour, and every ranking is full.
create temporary table people as
select n, 'customer-' || lpad(n::text, 5, '0') as name, case when n % 4 = 0 then 'pro' else 'free' end as plan,
       'sha256:' || encode(sha256(('key-' || n)::bytea), 'hex') as key, host('10.0.0.0'::inet + n) as address
from generate_series(0, 9999) n;

create temporary table periods as
select grain, date_trunc(grain, now() - ago * ('1 ' || grain)::interval, 'UTC') as start, ago
from (values ('minute', 60), ('hour', 720), ('day', 30), ('month', 2)) kept (grain, count),
     generate_series(0, count - 1) ago;

insert into customers select name, plan, plan = 'pro', now() from people;

-- Eight million rows load several times as fast with no log, and with the indexes made afterwards.
create temporary table indexes as select indexdef from pg_indexes where tablename = 'usage';
alter table usage set unlogged, drop constraint usage_pkey;
drop index usage_customer, usage_rule;

insert into usage
select grain, start, name, 'default', 'plan-' || plan, 1000, n % 7, 1000, n % 7, 0
from (select * from periods order by grain, start) ordered, people;

insert into usage select grain, start, 'customer-00001', 'default', 'rare', 1, 0, 1, 0, 0 from periods where ago = 0;

set maintenance_work_mem = '512MB';
do $$ begin execute (select string_agg(indexdef, ';') from indexes); end $$;

insert into tallies
select facet, grain, start, case when rule = '' then '' else 'default' end, rule,
       case facet
           when 'key' then 'api_key ' || (select key from people where n = 0) || (place + ago * 7) % 10000
           when 'paying' then 'customer customer-' || lpad(((place + ago * 7) % 2500 * 4)::text, 5, '0')
           when 'route' then 'GET /items/' || place + ago * 7
           when 'latency' then (place * 50)::text
           when 'plan' then 'plan-' || place
           else ''
       end,
       1000, place, place % 3
from periods, (values
    ('checks', '', 1), ('latency', '', 40), ('plan', '', 3), ('route', '', 300), ('paying', 'plan-pro', 300),
    ('rule', 'plan-free', 1), ('rule', 'plan-pro', 1), ('key', 'plan-free', 300), ('key', 'plan-pro', 300)
) facets (facet, rule, count), generate_series(1, count) place
where grain <> 'month' and ago < 8 * 24 and (ago = 0 or place <= 100);

create temporary table samples as
select *, jsonb_build_object('customer', name, 'plan', plan, 'api_key', key, 'client_ip', address) as attributes from people;

insert into callers
select attribute, attributes ->> attribute, n || rule, 'default', rule, name, attributes, now(), now()
from samples, unnest(array['customer', 'api_key', 'client_ip']) attribute, unnest(array['plan-' || plan, 'monthly']) rule;

insert into denials (at, domain, rule, enforced, count, customer, subjects, attributes, degraded, explanation)
select now(), 'default', 'plan-' || plan, round > 1, 3, name,
       array['customer ' || name, 'api_key ' || key, 'client_ip ' || address], attributes, false, 'It was used up.'
from generate_series(1, 20) round, samples;

insert into quotas (customer, domain, rule, counter, used, quota, resets_at, seen_at)
select name, 'default', 'monthly', n, n * 100, 1000000, now() + interval '9 days', now() from people;
