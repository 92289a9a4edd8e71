#!lua
-- Admits and commits a batch of checks, each all or nothing. The arithmetic mirrors weir-core's `counter` module
-- step for step. Every figure that callers see is worked out there, from the states that this returns.
--
-- ARGV[1] is packed: the time (0 for Redis's own), how long a key outlives its use, then the ops.
-- The reply is packed too: the time, then for each op the state that it met (for a set: whether it fit, and the
-- summary afterwards).
local call, pack, unpack_packed = redis.call, struct.pack, struct.unpack
local LEVEL, SLIDING, CALENDAR, LOG, SLOTS = 0, 2, 3, 4, 5
local GATE, FORCE, UNDO = 0, 2, 3
local SLACK, ROUNDING, MAX_USED, MAX_SET_LIMIT = 1e-9, 1e-6, 4e15, 10000
local MAX_LIFE = 10 * 366 * 86400 * 1000000

local keys, ops = KEYS, ARGV[1]
local now, grace, position = unpack_packed('<dd', ops)
if now == 0 then
  local time = call('TIME')
  now = time[1] * 1000000 + time[2]
end

local floor = math.floor

-- The second at which to forget a counter that is whole at this time.
local function expiry(whole_at)
  return floor(((whole_at < now + MAX_LIFE and whole_at or now + MAX_LIFE) + grace) / 1000000) + 1
end

-- Whole seconds from now, so that keys do not all expire together and stall Redis.
local function millis_until(second)
  return (second - floor(now / 1000000)) * 1000
end

-- Returns what a level holds at this size, and what is aside once `drained` has gone.
local function resize(used, aside, old_size, size, drained)
  local held = used
  if old_size > size * (1 + ROUNDING) then held = math.min(used, size) end
  if old_size < size * (1 - ROUNDING) then held = math.max(used, math.min(used + aside, size)) end
  aside = used - held + aside
  aside = math.max(aside - drained * math.min(aside / size, 1), 0)
  return held, (unpack_packed('<f', pack('<f', aside)))
end

-- A set is a sorted set scored by each entry's end. An entry is its holder (12 bytes), its amount and a serial
-- number. Two members with negative scores stand first: the total, and a mark that some holder has several slots.
local TOTAL, SHARED, NOBODY = 't', 's', '............'

local function amount_of(entry)
  return (unpack_packed('<d', entry, 13))
end

local function open_set(key)
  local set, found = { key = key, used = 0 }, call('ZRANGEBYSCORE', key, '-inf', now, 'WITHSCORES')
  for i = 1, #found, 2 do
    if found[i] == TOTAL then set.used = -found[i + 1] - 1
    elseif found[i] == SHARED then set.shared = true
    else set.ended = true end
  end
  if set.ended then
    for i = 1, #found, 2 do
      if #found[i] > 1 then set.used = set.used - amount_of(found[i]) end
    end
    call('ZREMRANGEBYSCORE', key, 0, now)
    set.changed = true
  end
  return set
end

local function newest(set)
  if set.used == 0 then return nil, 0 end
  local last = call('ZRANGE', set.key, -1, -1, 'WITHSCORES')
  return last[1], tonumber(last[2])
end

-- Returns whether the entry is the only one of its kind, and so can be found by name.
local function insert(set, ends_at, holder, amount)
  local serial = 0
  while call('ZADD', set.key, 'NX', ends_at, holder .. pack('<dd', amount, serial)) == 0 do
    serial = serial == 0 and now + set.used or serial + 1
  end
  return serial == 0
end

-- Visits entries from the oldest until `wanted` says yes.
local function find(set, wanted)
  local rank, count = 0, 3
  repeat
    local page = call('ZRANGE', set.key, rank, rank + count - 1, 'WITHSCORES')
    for i = 1, #page, 2 do
      if #page[i] > 1 and wanted(page[i]) then return page[i], tonumber(page[i + 1]) end
    end
    rank, count = rank + count, count * 4
  until #page == 0
end

local function add(set, op)
  local last, last_end = newest(set)
  local amount, joined = math.min(op.cost, MAX_USED - set.used), 0
  if op.shape == LOG and set.used >= MAX_SET_LIMIT then
    joined = amount_of(last)
    call('ZREM', set.key, last)
  end
  set.last_end = math.max(last_end, now + op.window)
  local holder = op.holder or pack('<dI4', now, set.used % 4294967296)
  if not insert(set, set.last_end, holder, amount + joined) and op.holder and not set.shared then
    call('ZADD', set.key, -1, SHARED)
    set.shared = true
  end
  set.used = set.used + amount
end

local function release(set, holder)
  local entry = holder .. pack('<dd', 1, 0)
  if set.shared then entry = find(set, function(other) return other:sub(1, 12) == holder end) end
  if entry then set.used = set.used - call('ZREM', set.key, entry) end
end

local function refund(set, amount)
  while amount > 0 and set.used > 0 do
    local last, last_end = newest(set)
    local held = amount_of(last)
    call('ZREM', set.key, last)
    if held > amount then insert(set, last_end, NOBODY, held - amount) end
    set.used, amount = set.used - math.min(held, amount), amount - held
  end
end

local function settle_set(op, gates_passed)
  local set = op.set
  if op.fits and gates_passed and op.cost ~= 0 then
    if op.cost > 0 then add(set, op) elseif op.holder then release(set, op.holder) else refund(set, -op.cost) end
    set.changed = true
  end
  local last_end, enough_end = set.last_end or select(2, newest(set)), nil
  if set.used > 1 then
    local excess = set.used - op.size
    local to_free = op.fits and math.max(excess, 0) + 1 or excess + op.need
    if to_free < set.used then
      enough_end = select(2, find(set, function(entry)
        to_free = to_free - amount_of(entry)
        return to_free <= 0
      end))
    end
  end
  if set.changed and set.used == 0 then
    call('DEL', set.key)
  elseif set.changed then
    call('ZADD', set.key, -set.used - 1, TOTAL)
    call('PEXPIRE', set.key, millis_until(expiry(last_end)))
  end
  return pack('<dddd', op.fits and 1 or 0, set.used, last_end, enough_end or last_end)
end

-- `unpack` takes fewer than 8,000 values.
local states = call('MGET', unpack(keys, 1, math.min(#keys, 4000)))
for k = 4001, #keys do states[k] = call('MGET', keys[k])[1] end

-- A stored state is core's three numbers, and the second at which its key expires. A level's third is two floats.
local LEVEL_STATE, WINDOW_STATE = '<ddffI4', '<dddI4'
local UNUSED = pack(WINDOW_STATE, 0, 0, 0, 0)
local reply, replies = { pack('<d', now) }, 1
-- For each key that has changed: its new expiry, or `true` if the old one still serves.
local changed = {}
-- Levels and windows are charged at once and put back if a later gate denies. Sets wait for the last op.
local undo, undone, set_ops, gates_passed = {}, 0, nil, true
local length = #ops

while position <= length do
  local k, shape, role, is_last, need, cost, size, limit, window
  k, shape, role, is_last, need, cost, size, limit, window, position = unpack_packed('<I4BBBddddd', ops, position)
  local fits
  replies = replies + 1

  if shape < LOG then
    local state = states[k]
    if not state or #state ~= 28 then state = UNUSED end
    reply[replies] = state
    local count, time, third, expires, used
    if shape == LEVEL then
      local old_size
      count, time, third, old_size, expires = unpack_packed(LEVEL_STATE, state)
      local drained = 0
      if now > time then drained, time = (now - time) * limit / window, now end
      if count > size or third > 0 then count, third = resize(count, third, old_size, size, drained) end
      count = count > drained and count - drained or 0
      used = count
    else
      count, time, third, expires = unpack_packed(WINDOW_STATE, state)
      local next_end
      if shape == CALENDAR then
        local previous, current, following
        previous, current, following, position = unpack_packed('<ddd', ops, position)
        next_end = now < previous and previous or now < current and current or now < following and following
          or now + window
      end
      if now >= time then
        next_end = next_end or now - now % window + window
        third = shape == SLIDING and next_end == time + window and count or 0
        count, time = 0, next_end
      end
      used = count
      if third > 0 then used = count + third * (time - now < window and time - now or window) / window end
    end

    if role == UNDO then fits = time == need else fits = role == FORCE or used + need <= size + SLACK end
    if fits and gates_passed and cost ~= 0 then
      count = count + cost
      if count < 0 then
        if shape == SLIDING or shape == LEVEL then third = math.max(third + count, 0) end
        count = 0
      elseif count > MAX_USED then
        count = MAX_USED
      end
      if is_last == 0 then
        undo[undone + 1], undo[undone + 2], undo[undone + 3], undone = k, state, changed[k] or false, undone + 3
      end
      local whole_at = shape == LEVEL and time + count * window / limit or shape == SLIDING and time + window or time
      if whole_at + grace > expires * 1000000 then
        -- A level is given twice the time, so that its next checks need not move the expiry.
        expires = expiry(shape == LEVEL and whole_at + (whole_at - now) or whole_at)
        changed[k] = expires
      elseif not changed[k] then
        changed[k] = true
      end
      states[k] = shape == LEVEL and pack(LEVEL_STATE, count, time, third, size, expires)
        or pack(WINDOW_STATE, count, time, third, expires)
    end
  else
    local op = { index = replies, shape = shape, need = need, cost = cost, size = size, window = window }
    if shape == SLOTS then op.holder, position = unpack_packed('c12', ops, position) end
    op.set = open_set(keys[k])
    fits = role == FORCE or op.set.used + need <= size + SLACK
    op.fits, reply[replies] = fits, ''
    set_ops = set_ops or {}
    set_ops[#set_ops + 1] = op
  end

  if role == GATE and not fits then gates_passed = false end
  if is_last == 1 then
    if not gates_passed then
      for i = 1, undone, 3 do states[undo[i]], changed[undo[i]] = undo[i + 1], undo[i + 2] end
    end
    if set_ops then
      for _, op in ipairs(set_ops) do reply[op.index] = settle_set(op, gates_passed) end
    end
    undone, set_ops, gates_passed = 0, nil, true
  end
end

-- Writing in place costs Redis a third of what a SET with an expiry does.
for k = 1, #keys do
  local expires = changed[k]
  if expires == true then
    call('SETRANGE', keys[k], '0', states[k])
  elseif expires then
    call('SET', keys[k], states[k], 'PX', millis_until(expires))
  end
end
return table.concat(reply)
