with seen as materialized (
    select seen.*, exists (select from customers where customers.name = seen.name) as known
    from unnest($1::text[], $2::text[], $3::boolean[], $4::timestamptz[]) seen (name, plan, paying, seen_at)
), refreshed as (
    update customers
    set plan = coalesce(seen.plan, customers.plan), seen_at = seen.seen_at,
        paying = case when seen.plan is null then customers.paying else seen.paying end
    from seen
    where customers.name = seen.name and seen.seen_at >= customers.seen_at
      and (seen.seen_at > customers.seen_at + interval '1 minute' or seen.plan <> coalesce(customers.plan, ''))
), added as (
    insert into customers
    select name, plan, paying, seen_at
    from (select *, row_number() over (partition by paying) as place from seen where not known) newcomers
    where place <= $5 - case when paying then (select count(*) from customers where paying)
                             else (select count(*) from customers where not paying) end
    returning name
)
select name from seen where known union all select name from added
