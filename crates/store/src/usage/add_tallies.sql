insert into tallies as known
select facet, grain, date_trunc(grain, at, 'UTC'), domain, rule, name, sum(allowed), sum(denied), sum(would_deny)
from unnest(
    $1::text[], $2::timestamptz[], $3::text[], $4::text[], $5::text[], $6::bigint[], $7::bigint[], $8::bigint[]
) counted (facet, at, domain, rule, name, allowed, denied, would_deny),
unnest(array['minute', 'hour', 'day']) grain
group by 1, 2, 3, 4, 5, 6
on conflict (facet, grain, start, domain, rule, name) do update set
    allowed = known.allowed + excluded.allowed,
    denied = known.denied + excluded.denied,
    would_deny = known.would_deny + excluded.would_deny,
    touched_at = now()
