#!lua
-- Shows that this server would count: the line above has it refuse the script
-- when it is read-only or out of memory. Given a secret, it also stores that
-- unless one is there, and returns whichever holds.

local key, offer = KEYS[1], ARGV[1]

-- A command denied in the middle of a batch would leave the batch half done.
for _, command in ipairs({
  {'TIME'}, {'MGET', key}, {'SET', key, 0}, {'DEL', key}, {'PEXPIRE', key, 0},
  {'ZADD', key, 0, 0}, {'ZREM', key, 0}, {'ZMSCORE', key, 0}, {'ZCOUNT', key, 0, 0},
  {'ZRANGE', key, 0, 0}, {'ZREMRANGEBYSCORE', key, 0, 0},
}) do
  if not redis.acl_check_cmd(unpack(command)) then
    return redis.error_reply('NOPERM this user may not run ' .. command[1])
  end
end
if not offer then return '' end

local secret = redis.call('MGET', key)[1]
if not secret or #secret ~= #offer then secret = offer end
redis.call('SET', key, secret, 'PX', 400 * 86400 * 1000)
return secret
