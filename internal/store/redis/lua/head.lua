#!lua
-- The script is head, window, bucket, set, backoff and main, joined in that
-- order. Its arithmetic is that of package memory, result for result.
--
-- Every number is an integer below 2^53. None may pass through tostring or
-- "..", which keep 14 digits.
--
-- Each kind is built on first use, and offers these functions of a counter c,
-- a table that also holds the op and its limit's numbers:
--   load(c, value)   brings the stored state up to now. It sets c.t (now, or the
--                    stamp if that is a little ahead), c.capacity and c.free
--   held(c)          is how much more would be free if held charges came back
--   freeAt(c, want)  is when c.free will have grown to want
--   charge(c)        spends c.amount, and updates c.free
--   adjust(c, at, delta, released, added)
--   save(c)          returns the value to store, and when it stops mattering

local call, pack, parse = redis.call, struct.pack, struct.unpack
local min, max = math.min, math.max

local SLACK, MAX_DEBT, MAX_WAIT = 60e6, 1e15, 3153600000e6

local now

