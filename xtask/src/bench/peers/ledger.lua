-- A ledger in one script. A balance is two counters of minor units, total and available, so a
-- freeze takes only two calls. An id's key holds its hold or its refusal. Keys are named here
-- rather than passed in, which a single server allows.

local call = redis.call
---@type string, string, string, string, string
local command, id, account, asset, amount = unpack(ARGV)

if command == "FREEZE" then
  if not call("SET", "id:" .. id, account .. " " .. asset .. " " .. amount, "NX") then
    return { ok = "DUPLICATE" }
  end
  local available = "available:" .. account .. ":" .. asset
  -- Taking first and giving back on a refusal saves the usual case a read.
  if call("DECRBY", available, amount) < 0 then
    call("INCRBY", available, amount)
    call("SET", "id:" .. id, "refused")
    return { err = "INSUFFICIENT_FUNDS" }
  end
  return { ok = "OK" }
elseif command == "DEPOSIT" then
  if not call("SET", "id:" .. id, "deposit", "NX") then
    return { ok = "DUPLICATE" }
  end
  call("INCRBY", "total:" .. account .. ":" .. asset, amount)
  call("INCRBY", "available:" .. account .. ":" .. asset, amount)
  return { ok = "OK" }
elseif command == "BALANCE" then
  local balance = ARGV[2] .. ":" .. ARGV[3]
  local total = tonumber(call("GET", "total:" .. balance)) or 0
  local available = tonumber(call("GET", "available:" .. balance)) or 0
  return { total, available, total - available }
end
return { err = "ERR unknown command" }
