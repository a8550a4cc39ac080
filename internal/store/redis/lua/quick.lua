-- quick serves the usual request, a Take of windows and buckets that all fit,
-- in a fraction of the time that the general code needs. It starts at a
-- position in the input and in the keys, and returns those of the first request
-- that it leaves untouched. window.lua and bucket.lua describe the values.
--
-- Here and in finish, the batch comes as arguments because Lua would allocate
-- each captured variable anew on every call of the script.
local function quick(pos, key, pack, parse, keys, input, stored, values, lives, results, clock)
  local size, count = #input, #results
  local earlier -- the new values and lives of a request's ops before its last
  while pos < size do
    local verb, veto, ops, now, at = parse('<BBI4d', input, pos)
    if verb ~= 0 or veto ~= 0 then break end
    now = now == 0 and clock or now - 1

    local value, life
    for i = 1, ops do
      local kind, mode, hold, most, period, burst, _, amount
      kind, mode, hold, most, period, burst, _, amount, at = parse('<BBBddddd', input, at)
      local old = values[keys[key + i]] or stored[key + i] or ''
      local length, free, reset = #old, -1, period
      hold = hold * amount

      if mode == 2 then -- Peek
      elseif kind == 0 and length == 0 then
        free, value, life = most - amount, pack('<ddd', now, amount, hold), period
      elseif kind == 0 and length % 24 == 0 then
        local stamp, used, held, ban, olderUsed, olderHeld
        if length == 24 then
          ban, olderUsed, olderHeld, stamp, used, held = 0, 0, 0, parse('<ddd', old)
        else
          stamp, used, held, ban, olderUsed, olderHeld = parse('<dddddd', old)
        end
        local expired, live, oldest, liveUsed, liveHeld = now - period, 49, nil, olderUsed, olderHeld
        while live < length do
          local slotAt, slotUsed, slotHeld = parse('<ddd', old, live)
          if slotAt > expired then
            oldest = slotAt
            break
          end
          live, liveUsed, liveHeld = live + 24, liveUsed - slotUsed, liveHeld - slotHeld
        end
        life = period
        if stamp > now or ban > now or used == 0 or period < 32 or length > 48 * 24 then
        elseif stamp <= expired then
          free, value = most - amount, pack('<ddd', now, amount, hold)
        elseif stamp == now or most > 32 and now - now % ((period - period % 32) / 32) <= stamp then
          free, reset = most - liveUsed - used - amount, (oldest or now) - expired
          value = pack('<ddd', now, used + amount, held + hold)
          if length > 24 then value = value .. old:sub(25) end
        else
          free, reset = most - liveUsed - used - amount, (oldest or stamp) - expired
          value = pack('<dddddd', now, amount, hold, 0, liveUsed + used, liveHeld + held) .. old:sub(live) .. old:sub(1, 24)
        end
      elseif kind == 1 and most > 0 and burst * period < 2^51 and (length == 0 or length == 40) then
        local stamp, used, part, held, oldPeriod = now, 0, 0, 0, period
        if length == 40 then stamp, used, part, held, oldPeriod = parse('<ddddd', old) end
        local back = (now - stamp) * most + part
        if stamp <= now and oldPeriod == period and used <= burst then
          if back >= used * period then
            used, part = 0, 0
          else
            part = back % period
            used = used - (back - part) / period
          end
          held, used = (held < used and held or used) + hold, used + amount
          reset = period - part + most - 1
          free, reset = burst - used, (reset - reset % most) / most
          value, life = pack('<ddddd', now, used, part, held, period), used * period / most
        end
      end

      if free < 0 then
        for j = count + 1, count + i - 1 do results[j] = nil end
        return pos, key
      end
      results[count + i] = pack('<Bdddd', 4, now, free, 0, reset)
      if i < ops then
        earlier = earlier or {}
        earlier[2 * i - 1], earlier[2 * i] = value, life
      end
    end

    for i = 1, ops - 1 do
      local name = keys[key + i]
      values[name], lives[name] = earlier[2 * i - 1], earlier[2 * i]
    end
    pos, key, count = at, key + ops, count + ops
    values[keys[key]], lives[keys[key]] = value, life
  end
  return pos, key
end

local callerClock = parse('<d', input, 7) ~= 0
local pos, key = quick(1, 0, pack, parse, keys, input, stored, values, lives, results, clock)
if pos > #input then return finish(call, values, lives, results, callerClock) end

-- The general code follows. Each kind is built on first use, and offers these
-- functions of a counter c, a table that also holds the op and its limit:
--   load(c, value)   brings the stored state up to now. It sets c.t (now, or the
--                    stamp if that is a little ahead), c.capacity and c.free
--   held(c)          is how much more would be free if held charges came back
--   freeAt(c, want)  is when c.free will have grown to want
--   charge(c)        spends c.amount, and updates c.free
--   adjust(c, at, delta, released, added)
--   save(c)          returns the value to store, and when it stops mattering

local min, max = math.min, math.max
local SLACK, MAX_DEBT, MAX_WAIT = 60e6, 1e15, 3153600000e6
local now

