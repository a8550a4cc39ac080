-- A bucket is (at, used, part, held, period): used whole tokens as of at, less
-- part/period of one that has come back.
local function bucket()
  local STATE, SIZE = '<ddddd', 40

  -- mulAddDiv divides a*b + c by d, though the product may not fit a double.
  -- The remainder is exact, and so is any quotient below 2^53.
  local function mulAddDiv(a, b, c, d)
    local x = a * b + c
    if x < 2^52 then
      local rem = x % d
      return (x - rem) / d, rem
    end
    if a > b then a, b = b, a end
    -- Long multiplication in base 2, on numbers kept as quotient and remainder.
    local rem, bRem = c % d, b % d
    local quo, bQuo = (c - rem) / d, (b - bRem) / d
    while a > 0 do
      local odd = a % 2
      quo, rem = quo + odd * bQuo, rem + odd * bRem
      if rem >= d then quo, rem = quo + 1, rem - d end
      a, bQuo, bRem = (a - odd) / 2, 2 * bQuo, 2 * bRem
      if bRem >= d then bQuo, bRem = bQuo + 1, bRem - d end
    end
    return quo, rem
  end

  local function refillTime(c, tokens)
    local wait = mulAddDiv(tokens - 1, c.period, c.period - c.part + c.max - 1, c.max)
    return wait < MAX_WAIT and wait or MAX_WAIT
  end

  local function load(c, value)
    local t, used, part, held = now, 0, 0, 0
    if #value == SIZE then
      local at, period, tokens
      at, used, part, held, period = parse(STATE, value)
      if period ~= c.period then part = min(mulAddDiv(part, c.period, 0, max(period, 1)), c.period - 1) end
      if at > t + SLACK then at = t elseif at > t then t = at end
      tokens, part = mulAddDiv(t - at, c.max, part, c.period)
      if tokens >= used then used, part = 0, 0 else used = used - tokens end
      if held > used then held = used end
    end
    c.t, c.used, c.part, c.held = t, used, part, held
    c.capacity = c.max > 0 and c.first or 0
    c.free = c.capacity - used
  end

  local function held(c) return c.held end

  local function freeAt(c, want) return c.t + refillTime(c, want - c.free) end

  local function charge(c)
    c.used, c.free, c.held = c.used + c.amount, c.free - c.amount, c.held + c.hold * c.amount
  end

  -- A charge lasts for the period, or for as long as the whole bucket takes to
  -- refill, whichever is longer.
  local function adjust(c, at, delta, released)
    local age = c.t - at
    if age >= c.period and mulAddDiv(age, c.max, 0, c.period) >= c.capacity then return end
    c.used = min(c.used + delta, MAX_DEBT)
    if c.used <= 0 then c.used, c.part = 0, 0 end
    c.held = min(max(c.held - released, 0), c.used)
  end

  local function save(c)
    local life = c.used == 0 and 0 or c.max == 0 and c.period or refillTime(c, c.used)
    return pack(STATE, c.t, c.used, c.part, c.held, c.period), c.t + life
  end

  return {load = load, held = held, freeAt = freeAt, charge = charge, adjust = adjust, save = save}
end

