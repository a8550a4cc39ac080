-- A window is its newest slot (at, amount, held). If there is more to it, then
-- come the end of a ban and the sums of the older slots' amount and held, and
-- then those slots, oldest first. Most charges leave the older ones unread.
local function window()
  local SLOT, SIZE, SLOTS = '<ddd', 24, 32

  local function shareSlot(c, early, late)
    if early == late then return true end
    if c.max <= SLOTS then return false end
    local cell = (c.period - c.period % SLOTS) / SLOTS
    return cell > 0 and late - late % cell <= early
  end

  -- slotsAfter lists the slots later than a time, as {at, amount, held}.
  local function slotsAfter(c, time)
    local slots = {}
    for pos = 1, #c.older, SIZE do
      local at, amount, held = parse(SLOT, c.older, pos)
      if at > time then slots[#slots + 1] = {at, amount, held} end
    end
    if c.used > 0 and c.at > time then slots[#slots + 1] = {c.at, c.used, c.part} end
    return slots
  end

  local function setSlots(c, slots)
    c.at, c.used, c.part = unpack(table.remove(slots) or {0, 0, 0})
    c.olderUsed, c.olderHeld = 0, 0
    for i, slot in ipairs(slots) do
      c.olderUsed, c.olderHeld = c.olderUsed + slot[2], c.olderHeld + slot[3]
      slots[i] = pack(SLOT, unpack(slot))
    end
    c.older = table.concat(slots)
  end

  local function firstSince(slots, at)
    local i = #slots + 1
    while i > 1 and slots[i - 1][1] >= at do i = i - 1 end
    return i
  end

  local function insert(c, at, amount, held)
    local slots = slotsAfter(c, c.t - c.period)
    local i = firstSince(slots, at)
    if not (slots[i] and shareSlot(c, at, slots[i][1])) then
      if i > 1 and shareSlot(c, slots[i - 1][1], at) then
        i = i - 1
      elseif #slots >= 2 * SLOTS then
        i = min(i, #slots)
      else
        table.insert(slots, i, {at, 0, 0})
      end
    end
    local into = slots[i]
    slots[i] = {max(into[1], at), min(into[2] + amount, MAX_DEBT), into[3] + held}
    setSlots(c, slots)
    c.live = 1
  end

  local function rewind(c)
    local by, slots = c.at - now, slotsAfter(c, -math.huge)
    for _, slot in ipairs(slots) do slot[1] = slot[1] - by end
    setSlots(c, slots)
    c.at = now
    if c.ban ~= 0 then c.ban = c.ban - by end
  end

  -- load also sets c.live, the position of the first live slot in c.older, and
  -- c.liveUsed and c.liveHeld, the sums of the older slots from there on.
  local function load(c, value)
    local size = #value
    if size > SIZE and size % SIZE == 0 then
      c.at, c.used, c.part, c.ban, c.olderUsed, c.olderHeld = parse('<dddddd', value)
      c.older = value:sub(2 * SIZE + 1)
    else
      c.older, c.olderUsed, c.olderHeld = '', 0, 0
      if size == SIZE then
        c.at, c.used, c.part = parse(SLOT, value)
      else
        c.at, c.used, c.part = now, 0, 0
      end
    end
    local t = now
    if c.at > t + SLACK then rewind(c) elseif c.at > t then t = c.at end
    if c.ban > t + c.first + SLACK then c.ban = t + c.first end

    local expired, older, pos, used, held = t - c.period, c.older, 1, c.olderUsed, c.olderHeld
    while pos < #older do
      local at, slotUsed, slotHeld = parse(SLOT, older, pos)
      if at > expired then break end
      pos, used, held = pos + SIZE, used - slotUsed, held - slotHeld
    end
    c.t, c.capacity, c.live, c.liveUsed, c.liveHeld = t, c.max, pos, used, held
    c.free = c.at > expired and c.max - used - c.used or c.max
  end

  local function held(c)
    return c.at > c.t - c.period and c.liveHeld + c.part or 0
  end

  local function freeAt(c, want)
    local need = want - c.free
    for pos = c.live, #c.older, SIZE do
      local at, amount = parse(SLOT, c.older, pos)
      need = need - amount
      if need <= 0 then return at + c.period end
    end
    return c.at + c.period
  end

  local function charge(c)
    local t, amount = c.t, c.amount
    local hold = c.hold * amount
    c.free = c.free - amount
    if shareSlot(c, c.at, t) then
      c.at, c.used, c.part = t, c.used + amount, c.part + hold
    elseif c.used == 0 or c.at <= t - c.period then
      c.at, c.used, c.part, c.older, c.olderUsed, c.olderHeld = t, amount, hold, '', 0, 0
    elseif #c.older < (2 * SLOTS - 1) * SIZE then
      c.older = c.older:sub(c.live) .. pack(SLOT, c.at, c.used, c.part)
      c.olderUsed, c.olderHeld, c.live = c.liveUsed + c.used, c.liveHeld + c.part, 1
      c.at, c.used, c.part = t, amount, hold
    else
      insert(c, t, amount, hold)
    end
  end

  local function adjust(c, at, delta, released)
    if at + c.period <= c.t then return end
    if c.amount == 0 then
      if delta > 0 then insert(c, at, delta, 0) end
      return
    end
    local slots = slotsAfter(c, c.t - c.period)
    local i = firstSince(slots, at)
    local slot = slots[i]
    if not (slot and shareSlot(c, at, slot[1])) then return end
    slot[2] = min(slot[2] + delta, MAX_DEBT)
    slot[3] = min(max(slot[3] - released, 0), slot[2])
    if slot[2] <= 0 then table.remove(slots, i) end
    setSlots(c, slots)
  end

  local function save(c)
    local ends = c.at + c.period
    if c.ban == 0 and c.older == '' then return pack(SLOT, c.at, c.used, c.part), ends end
    return pack('<dddddd', c.at, c.used, c.part, c.ban, c.olderUsed, c.olderHeld) .. c.older, max(ends, c.ban)
  end

  return {load = load, held = held, freeAt = freeAt, charge = charge, adjust = adjust, save = save}
end

