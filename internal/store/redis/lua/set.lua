-- A set is a sorted set, changed in place. From the highest score down:
--   MEMBER     its expiry
--   hMEMBER    minus its expiry, while it is held
--   at, lag    -FAR less the time a member was last named, and less how far the
--              clock has been set back; expiries are stored that much ahead
-- The last two also keep the key from vanishing in mid-script, after which a
-- Cluster that is moving its slot would refuse the next command.
local function set()
  local FAR = 2^52

  local function stamp(c, at, ...)
    call('ZADD', c.name, -FAR - at, 'at', -FAR - c.lag, 'lag', ...)
  end

  local function load(c, value)
    if value ~= '' then call('DEL', c.name) end -- not of this script's making
    local scores = call('ZMSCORE', c.name, 'at', 'lag', c.member, 'h' .. c.member)
    c.t, c.lag, c.used, c.expiry, c.capacity = now, 0, 0, false, c.max
    c.exists = scores[1] and true
    if c.exists then
      local at = -FAR - scores[1]
      c.lag = -FAR - scores[2]
      if at > now + SLACK then
        c.lag = c.lag + at - now
        if not c.peek then stamp(c, now) end
      elseif at > now then
        c.t = at
      end
      local expired = c.t + c.lag
      if not c.peek then call('ZREMRANGEBYSCORE', c.name, -expired, expired) end
      c.used = call('ZCOUNT', c.name, expired + 1, '+inf')
      if scores[3] and tonumber(scores[3]) > expired then c.expiry = scores[3] - c.lag end
    end
    c.memberHeld = c.expiry and scores[4]
    c.free, c.known = c.max - c.used, c.expiry and c.max > 0
  end

  local function held(c)
    return call('ZCOUNT', c.name, 1 - FAR, -(c.t + c.lag + 1))
  end

  -- expiryAt counts back from the last member to leave, which is -1.
  local function expiryAt(c, rank)
    return call('ZRANGE', c.name, rank, rank, 'WITHSCORES')[2] - c.lag
  end

  local function freeAt(c, want) return expiryAt(c, want - c.free - 1 - c.used) end

  -- put adds or renews the member. Only the op that adds one can hold it.
  local function put(c, expiry, hold)
    local score = expiry + c.lag
    if c.memberHeld or hold and not c.expiry then
      stamp(c, c.t, score, c.member, -score, 'h' .. c.member)
    else
      stamp(c, c.t, score, c.member)
    end
    c.exists = true
  end

  local function charge(c)
    put(c, c.t + c.period, c.hold == 1)
    if c.expiry then return false end
    c.used, c.free = c.used + 1, c.free - 1
    return true
  end

  local function adjust(c, at, delta, _, added)
    if c.amount == 0 and delta > 0 then
      local expiry = max(at + c.period, c.expiry or 0)
      if expiry > c.t then put(c, expiry, false) end
    elseif added and delta < 0 then
      call('ZREM', c.name, c.member, 'h' .. c.member)
    elseif added then
      call('ZREM', c.name, 'h' .. c.member)
    end
  end

  local function save(c)
    return '', c.exists and expiryAt(c, -1) or 0
  end

  return {load = load, held = held, freeAt = freeAt, charge = charge, adjust = adjust, save = save}
end

