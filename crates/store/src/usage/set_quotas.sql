-- Keeps the latest reading of each customer's fullest counter. Readings come out of order, from many limiters.
with latest as (
    select distinct on (customer, domain, rule, counter) *
    from jsonb_populate_recordset(null::quotas, $1) where quota > 0
    order by customer, domain, rule, counter, seen_at desc, used desc
)
insert into quotas as known (customer, domain, rule, counter, used, quota, resets_at, seen_at)
select distinct on (customer, domain, rule) customer, domain, rule, counter, used, quota, resets_at, seen_at
from latest
order by customer, domain, rule, resets_at > now() desc, used::float8 / quota desc
on conflict (customer, domain, rule) do update
set (counter, used, quota, resets_at, seen_at) =
    (excluded.counter, excluded.used, excluded.quota, excluded.resets_at, excluded.seen_at)
where case
    when excluded.counter <> known.counter and known.resets_at > now()
    then excluded.used::float8 / excluded.quota > known.share and excluded.resets_at > now()
    else (excluded.seen_at, excluded.used) >= (known.seen_at, known.used)
end
