#!lua
-- A region's ledger: what it has admitted on each Synced counter in each period, and how far it has read the
-- ledgers of the others. A total only grows, so a reader may see it twice, late, or not until its next change.
local call = redis.call
local totals, changes, ends, cursors = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local action, PAGE, CURSOR_DAYS = ARGV[1], 1000, 40

local function highest_score(key)
  return tonumber(call('ZRANGE', key, -1, -1, 'WITHSCORES')[2] or 0)
end

if action == 'add' then
  local time = call('TIME')
  local now = time[1] * 1000000 + time[2]
  -- Positions follow the clock, so that they still grow after this Redis has lost its data.
  local position = math.max(highest_score(changes), now)
  if not call('HGET', totals, 'birth') then call('HSET', totals, 'birth', now) end
  for i = 2, #ARGV, 3 do
    position = position + 1
    call('HINCRBYFLOAT', totals, ARGV[i], ARGV[i + 1])
    call('ZADD', changes, position, ARGV[i])
    call('ZADD', ends, ARGV[i + 2], ARGV[i])
  end
  local millis = math.max(math.ceil((highest_score(ends) - now) / 1000), 1)
  local ended = call('ZRANGEBYSCORE', ends, 0, now, 'LIMIT', 0, 2 * PAGE)
  if #ended > 0 then
    call('HDEL', totals, unpack(ended))
    call('ZREM', changes, unpack(ended))
    call('ZREM', ends, unpack(ended))
  end
  for i = 1, 3 do call('PEXPIRE', KEYS[i], millis) end
elseif action == 'changes' then
  local found, page = call('ZRANGEBYSCORE', changes, '(' .. ARGV[2], '+inf', 'WITHSCORES', 'LIMIT', 0, PAGE), {}
  for i = 1, #found, 2 do
    page[#page + 1] = found[i] .. struct.pack('<d', call('HGET', totals, found[i]) or 0)
  end
  return struct.pack('<dd', found[#found] or ARGV[2], call('HGET', totals, 'birth') or 0) .. table.concat(page)
elseif action == 'cursor' then
  return call('HGET', cursors, ARGV[2]) or '0'
elseif action == 'advance' then
  call('HSET', cursors, ARGV[2], ARGV[3])
  call('PEXPIRE', cursors, CURSOR_DAYS * 86400 * 1000)
end
