#!lua
-- The script is head, quick, window, bucket, set, backoff and main, joined in
-- that order. Its arithmetic is that of package memory, result for result.
--
-- ARGV[1] is a batch of requests, as wire.go encodes them. KEYS names the
-- counter of each op in turn. The reply is the results of every Take.
--
-- Every number is an integer below 2^53. None may pass through tostring or
-- "..", which keep 14 digits.

local call, pack, parse = redis.call, struct.pack, struct.unpack
local keys, input = KEYS, ARGV[1]
local stored = call('MGET', unpack(keys))
local values, lives = {}, {} -- by key, of what the batch has changed
local results = {}

local clock = call('TIME')
clock = clock[1] * 1e6 + clock[2]

-- finish writes each key once. A set has been changed in place, and has no
-- value here. On the caller's clock, keys are kept an hour longer.
local function finish(call, values, lives, results, callerClock)
  local lastLife, ttl
  for name, value in next, values do
    local life = lives[name]
    if life ~= lastLife then -- mostly it is the same, and formatting is dear
      local ms = (life > 0 and life / 1000 or 0) + (callerClock and 3600e3 or 2)
      lastLife, ttl = life, string.format(ms < 2^31 and '%d' or '%.0f', ms)
    end
    if value == '' then call('PEXPIRE', name, ttl) else call('SET', name, value, 'PX', ttl) end
  end
  return results[2] and table.concat(results) or results[1] or ''
end

