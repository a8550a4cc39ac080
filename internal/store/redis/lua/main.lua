local WINDOW, SET = 0, 2
local ENFORCE, SHADOW, PEEK = 0, 1, 2
local TAKE = 0
local VETO_ENFORCE, VETO_SHADOW = 1, 2
local REFUSED, FIRM, CHARGED, ADDED = 1, 2, 4, 8

local makers, kinds = {window, bucket, set, backoff}, {}

-- read fills c with the next op and its counter. The limit's first number is a
-- ban, a burst or a backoff's start, and its second a backoff's cap.
local function read(c)
  local id, mode
  id, mode, c.hold, c.max, c.period, c.first, c.second, c.amount, pos = parse('<BBBddddd', input, pos)
  if id == SET then c.member, pos = parse('c16', input, pos) end
  local kind = kinds[id]
  if not kind then
    kind = makers[id + 1]()
    kinds[id] = kind
  end
  key = key + 1
  local name = keys[key]
  local value = values[name] or stored[key] or ''
  c.id, c.kind, c.mode, c.peek, c.name, c.ban, c.known = id, kind, mode, mode == PEEK, name, 0, false
  c.dirty = value ~= '' or id == SET
  kind.load(c, value)
end

local function write(c)
  local value, ends = c.kind.save(c)
  values[c.name], lives[c.name] = value, ends - now
end

-- refuse returns the flags and the wait of an op that does not fit.
local function refuse(c)
  local t, amount = c.t, c.amount
  local firm = c.ban > t or amount > c.free + c.kind.held(c)
  if firm and c.ban <= t and c.id == WINDOW and c.first > 0 and not c.peek then
    c.ban, c.dirty = t + c.first, true
  end
  local fits = t
  if amount > c.capacity then
    fits, firm = now + c.period, true
  elseif amount > c.free then
    fits = c.kind.freeAt(c, amount)
  end
  return firm and REFUSED + FIRM or REFUSED, min(max(fits, c.ban, t) - now, MAX_WAIT)
end

-- gauge returns what remains, and when that next grows.
local function gauge(c)
  local free = c.free
  if c.ban > c.t then
    return 0, free < 1 and c.capacity > 0 and max(c.ban, c.kind.freeAt(c, 1)) or c.ban
  end
  if free < 0 then free = 0 end
  return free, free < c.capacity and c.kind.freeAt(c, free + 1) or now
end

local counters = {} -- used again by each request

local function counter(i)
  -- Naming the usual fields spares the table from growing step by step.
  local c = {
    id = 0, kind = 0, mode = 0, peek = 0, name = 0, hold = 0, amount = 0, fits = 0, dirty = 0, known = 0,
    max = 0, period = 0, first = 0, second = 0, capacity = 0, t = 0, free = 0, ban = 0, at = 0, used = 0, part = 0,
  }
  counters[i] = c
  return c
end

local function take(count, veto)
  for i = 1, count do
    local c = counters[i] or counter(i)
    read(c)
    c.fits = c.ban <= c.t and (c.amount <= c.free or c.known)
    if not c.fits and not c.peek then
      veto = bit.bor(veto, c.mode == ENFORCE and VETO_ENFORCE or VETO_SHADOW)
    end
  end
  for i = 1, count do
    local c = counters[i]
    local flags, at, wait = 0, 0, 0
    if not c.fits then
      flags, wait = refuse(c)
    elseif c.mode == ENFORCE and veto % 2 == 0 or c.mode == SHADOW and veto == 0 then
      flags, at, c.dirty = c.kind.charge(c) and CHARGED + ADDED or CHARGED, c.t, true
    end
    local remaining, grows = gauge(c)
    local reset = grows - now
    results[#results + 1] = pack('<Bdddd', flags, at, remaining, wait, reset < MAX_WAIT and reset or MAX_WAIT)
    if c.dirty and not c.peek then write(c) end
  end
end

local function adjust(count)
  local c = counters[1] or counter(1)
  for _ = 1, count do
    read(c)
    local delta, at, added
    delta, at, added, pos = parse('<ddB', input, pos)
    c.kind.adjust(c, c.amount == 0 and min(at, c.t) or at, delta, c.hold * c.amount, added == 1)
    if c.dirty or delta > 0 then write(c) end
  end
end

while pos < #input do
  local verb, veto, count
  verb, veto, count, now, pos = parse('<BBI4d', input, pos)
  now = now == 0 and clock or now - 1
  if verb == TAKE then take(count, veto) else adjust(count) end
  pos, key = quick(pos, key, pack, parse, keys, input, stored, values, lives, results, clock)
end
return finish(call, values, lives, results, callerClock)
