-- A backoff is (at, used, part, held): used attempts, the last one at at, and
-- the one before that part earlier.
local function backoff()
  local STATE, SIZE = '<dddd', 32

  local function nextAttempt(c)
    return c.at + min(c.first * 2^min(c.used - c.capacity, 63), c.second, c.period)
  end

  local function attemptsLeft(c)
    if c.used < c.capacity then return c.capacity - c.used end
    return c.t < nextAttempt(c) and 0 or 1
  end

  local function add(c, at, count)
    if c.used == 0 then c.at = at end
    if at >= c.at then c.at, c.part = at, min(at - c.at, 2^46 - 1) end
    c.used = min(c.used + count, MAX_DEBT)
  end

  local function load(c, value)
    c.at, c.used, c.part, c.held = now, 0, 0, 0
    if #value == SIZE then c.at, c.used, c.part, c.held = parse(STATE, value) end
    if c.at > now + SLACK then c.at = now end
    c.t, c.capacity = max(now, c.at), max(c.max, 1)
    if c.at + c.period <= c.t then c.used, c.part, c.held = 0, 0, 0 end
    c.free = attemptsLeft(c)
  end

  local function held(c) return c.held end

  local function freeAt(c, want)
    return want == 1 and nextAttempt(c) or c.at + c.period
  end

  local function charge(c)
    add(c, c.t, c.amount)
    c.held, c.free = c.held + c.hold * c.amount, attemptsLeft(c)
  end

  local function adjust(c, at, delta, released)
    if at + c.period <= c.t then return end
    if delta > 0 then
      add(c, at, delta)
    elseif delta < 0 then
      c.used = max(c.used + delta, 0)
      if at == c.at then c.at, c.part = c.at - c.part, 0 end
    end
    c.held = min(max(c.held - released, 0), c.used)
  end

  local function save(c)
    return pack(STATE, c.at, c.used, c.part, c.held), c.at + c.period
  end

  return {load = load, held = held, freeAt = freeAt, charge = charge, adjust = adjust, save = save}
end

