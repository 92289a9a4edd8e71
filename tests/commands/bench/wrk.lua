-- Arguments: a whole request, the placeholder in it that stands for the key, and the number of keys.
local before, after, digits, keys

function init(args)
  local first, last = args[1]:find(args[2], 1, true)
  before, after = args[1]:sub(1, first - 1), args[1]:sub(last + 1)
  digits, keys = "%0" .. #args[2] .. "d", tonumber(args[3])
end

function request()
  return before .. digits:format(math.random(keys) - 1) .. after
end

function done(summary, latency)
  local errors = summary.errors
  print(('{"answers":%d,"refused":%d,"lost":%d,"micros":%d,"p50":%d,"p99":%d,"worst":%d}'):format(
    summary.requests, errors.status, errors.connect + errors.read + errors.write + errors.timeout,
    summary.duration, latency:percentile(50), latency:percentile(99), latency.max))
end
