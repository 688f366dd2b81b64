-- All that the guard asks of Redis, as one script, so that each request is atomic and takes one round trip.
--
-- KEYS are the format, the log of commits, and then for each scope its hash and its reservation.
-- ARGV[1] is the request as JSON. Redis._ask in redis.py builds it.

local request = cjson.decode(ARGV[1])
local format_key, log = KEYS[1], KEYS[2]
local scopes = (#KEYS - 2) / 2
local FORMAT = '2'
local VERSION = ''
local LOG_LENGTH = 100000

local clock = redis.call('TIME')
local now = clock[1] + clock[2] / 1000000
local stored_format = redis.call('GET', format_key)
local format = string.match(stored_format or FORMAT, '^[^:]*')
local latest_commit = (redis.call('XREVRANGE', log, '+', '-', 'COUNT', 1)[1] or {''})[1]

local function hash(scope) return KEYS[1 + 2 * scope] end
local function reservation(scope) return KEYS[2 + 2 * scope] end

-- A commit's id holds its time, so one that the server has lost never comes back.
local function has_lost_commits()
  if request.seen == '' or request.seen == latest_commit or redis.call('XRANGE', log, request.seen, request.seen)[1] then
    return false
  end
  local has_earlier = redis.call('XRANGE', log, '-', request.seen, 'COUNT', 1)[1]
  local was_trimmed_away = not has_earlier and redis.call('XLEN', log) >= LOG_LENGTH
  return not was_trimmed_away
end

local function was_committed_before()
  for _, commit in ipairs(redis.call('XRANGE', log, request.seen == '' and '-' or request.seen, '+')) do
    if commit[2][2] == request.id then return true end
  end
  return false
end

-- Returns the keys of the sender's own reservations, and whether another worker has one.
local function reservations()
  local own = {}
  for scope = 1, scopes do
    local worker = redis.call('GET', reservation(scope))
    if worker == request.worker then
      table.insert(own, reservation(scope))
    elseif worker then
      return own, true
    end
  end
  return own, false
end

local function write(scope, change)
  if change.wipes then redis.call('UNLINK', hash(scope)) end
  for name, text in pairs(change.rows) do
    if text == cjson.null then
      redis.call('HDEL', hash(scope), name)
    else
      redis.call('HSET', hash(scope), name, text)
    end
  end
end

local function read(scope, names)
  local rows = {}
  if names == cjson.null then
    local names_and_texts = redis.call('HGETALL', hash(scope))
    for index = 1, #names_and_texts, 2 do rows[names_and_texts[index]] = names_and_texts[index + 1] end
  else
    for index, text in ipairs(redis.call('HMGET', hash(scope), unpack(names))) do rows[names[index]] = text or nil end
  end
  return rows
end

local actions = {}

function actions.read()
  local found = {}
  for scope, names in ipairs(request.rows) do found[scope] = read(scope, names) end
  return 'done', found
end

function actions.reserve()
  local _, is_reserved_by_another = reservations()
  if is_reserved_by_another then return 'outdated' end
  redis.set_repl(redis.REPL_NONE)  -- a reservation is only for fairness, so it need not wait for the disk
  for scope = 1, scopes do redis.call('SET', reservation(scope), request.worker, 'PX', request.milliseconds) end
  return actions.read()
end

function actions.commit()
  if request.is_repeat and was_committed_before() then return 'done' end
  local own_reservations, is_reserved_by_another = reservations()
  -- After its deadline, the sender may have given up and refused the call.
  if request.writes and (now > request.deadline or is_reserved_by_another) then return 'outdated' end
  for scope, change in ipairs(request.changes) do
    if (redis.call('HGET', hash(scope), VERSION) or '') ~= change.expected_version then return 'outdated' end
  end
  if request.writes then
    for scope, change in ipairs(request.changes) do write(scope, change) end
    latest_commit = redis.call('XADD', log, 'MAXLEN', '~', LOG_LENGTH, '*', 'id', request.id)
    if stored_format ~= FORMAT then redis.call('SET', format_key, FORMAT) end
  end
  for _, key in ipairs(own_reservations) do redis.call('DEL', key) end
  return 'done'
end

local status, rows
if format ~= '1' and format ~= FORMAT then
  status = 'unknown format'
elseif has_lost_commits() then
  status = 'lost'
else
  status, rows = actions[request.action]()
end
return cjson.encode({status = status, rows = rows, format = format, latest = latest_commit, time = now})
