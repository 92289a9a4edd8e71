-- Folds what is past the cap, in each ranking that was just added to, into that ranking's overflow row.
-- The period before it has no newcomers any more, so it keeps only its largest.
with rankings as (
    select distinct facet, grain, date_trunc(grain, at - back * length, 'UTC') as start, domain, rule,
           (1 - back) * $6 as most_recent
    from unnest($1::text[], $2::timestamptz[], $3::text[], $4::text[]) touched (facet, at, domain, rule),
         (values ('minute', interval '1m'), ('hour', '1h'), ('day', '24h')) grains (grain, length),
         generate_series(0, 1) back
), folded as (
    delete from tallies where ctid = any(array(
        select placed.ctid from rankings, lateral (
            select ctid,
                   row_number() over (order by denied + would_deny desc, allowed desc) as by_size,
                   row_number() over (order by touched_at desc, denied + would_deny desc, allowed desc) as by_age
            from tallies
            where (facet, grain, start, domain, rule) =
                  (rankings.facet, rankings.grain, rankings.start, rankings.domain, rankings.rule)
              and name <> ''
        ) placed
        where by_size > $5 and by_age > most_recent
    ))
    returning *
)
insert into tallies as known
select facet, grain, start, domain, rule, '', sum(allowed), sum(denied), sum(would_deny)
from folded
group by 1, 2, 3, 4, 5
on conflict (facet, grain, start, domain, rule, name) do update set
    allowed = known.allowed + excluded.allowed,
    denied = known.denied + excluded.denied,
    would_deny = known.would_deny + excluded.would_deny
