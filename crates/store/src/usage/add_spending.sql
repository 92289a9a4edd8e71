-- Costs stop at 4e18, so that no report, however absurd, can overflow a sum and block the batches behind it.
insert into usage as known
select grain, date_trunc(grain, at, 'UTC'), customer, domain, rule,
       greatest(least(sum(allowed_cost), 4e18), -4e18), least(sum(denied_cost), 4e18),
       sum(allowed), sum(denied), sum(would_deny)
from unnest(
    $1::timestamptz[], $2::text[], $3::text[], $4::text[],
    $5::bigint[], $6::bigint[], $7::bigint[], $8::bigint[], $9::bigint[]
) spent (at, customer, domain, rule, allowed_cost, denied_cost, allowed, denied, would_deny),
unnest(array['minute', 'hour', 'day', 'month']) grain
group by 1, 2, 3, 4, 5
on conflict (grain, start, customer, domain, rule) do update set
    allowed_cost = greatest(least(known.allowed_cost + excluded.allowed_cost, 4e18), -4e18),
    denied_cost = least(known.denied_cost + excluded.denied_cost, 4e18),
    allowed = known.allowed + excluded.allowed,
    denied = known.denied + excluded.denied,
    would_deny = known.would_deny + excluded.would_deny
