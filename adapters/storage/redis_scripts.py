"""The Redis store's scripts. Each runs alone on the server, in one round trip.

A script that fails keeps its earlier writes, so each one decides everything before it writes.
Requests and replies are MessagePack: cjson would round numbers to 14 digits. An id is a partition
and a sort key joined by NUL, which keeps their byte order.
"""

PREFIX = "agentcron:"

_SHARED = f"""
local PREFIX = '{PREFIX}'
local HEADS, BODIES, LANES = PREFIX .. 'heads', PREFIX .. 'bodies', PREFIX .. 'lanes'
local IDS, EXPIRIES = PREFIX .. 'ids', PREFIX .. 'expiries'
local TALLIES, TALLY_IDS = PREFIX .. 'tallies', PREFIX .. 'tally-ids'
local TALLY_EXPIRIES = PREFIX .. 'tally-expiries'
local LANE = PREFIX .. 'lane:'
"""
_SHARED += r"""
-- In an upgraded store this key holds the name that the hash has moved to. See LOCK_OUT.
if redis.call('TYPE', HEADS).ok == 'string' then HEADS = redis.call('GET', HEADS) end
local CHUNK = 2000 -- unpack fails at 8,000 values.

local function id_of(key) return key[1] .. '\0' .. key[2] end

-- The values of `ids` in a hash, in order, with false for the absent.
local function values(hash, ids)
  local all = {}
  for from = 1, #ids, CHUNK do
    local chunk = redis.call('HMGET', hash, unpack(ids, from, math.min(from + CHUNK - 1, #ids)))
    for i, value in ipairs(chunk) do all[from + i - 1] = value end
  end
  return all
end

local function records(ids)
  local rows, bodies = {}, values(BODIES, ids)
  for i, head in ipairs(values(HEADS, ids)) do
    if head then
      local version, wake, lane, expiry = cmsgpack.unpack(head)
      rows[#rows + 1] = {ids[i], version, bodies[i], wake or false, lane, expiry or false}
    end
  end
  return rows
end
"""

# Writes are gathered by command and key, since one long command costs far less than many short.
_WRITING = r"""
local queued = {HDEL = {}, ZREM = {}, HSET = {}, ZADD = {}}
local changed_lanes = {}

local function queue(command, key, first, second)
  local list = queued[command][key]
  if not list then list = {}; queued[command][key] = list end
  local size = #list
  list[size + 1], list[size + 2] = first, second
end

local function flush()
  for _, command in ipairs({'HSET', 'ZADD', 'HDEL', 'ZREM'}) do
    for key, list in pairs(queued[command]) do
      for from = 1, #list, CHUNK do
        redis.call(command, key, unpack(list, from, math.min(from + CHUNK - 1, #list)))
      end
    end
  end
  for lane in pairs(changed_lanes) do
    local wake = redis.call('ZRANGE', LANE .. lane, 0, 0, 'WITHSCORES')[2]
    if wake then redis.call('ZADD', LANES, wake, lane) else redis.call('ZREM', LANES, lane) end
  end
end

local function score(set, id, old, new)
  if not new then
    if old then queue('ZREM', set, id) end
  elseif new ~= old then
    queue('ZADD', set, string.format('%d', new), id)
  end
end

-- Replace the record whose head is `head` (false if absent). With no version, delete it.
local function write(id, head, version, body, wake, lane, expiry)
  local _, old_wake, old_lane, old_expiry
  if head then _, old_wake, old_lane, old_expiry = cmsgpack.unpack(head) end
  if old_wake and not (wake and lane == old_lane) then
    queue('ZREM', LANE .. old_lane, id)
    changed_lanes[old_lane], old_wake = true, nil
  end
  if wake then
    score(LANE .. lane, id, old_wake, wake)
    changed_lanes[lane] = true
  end
  score(EXPIRIES, id, old_expiry, expiry)
  if version then
    queue('HSET', HEADS, id, cmsgpack.pack(version, wake, lane, expiry))
    if body then queue('HSET', BODIES, id, body) end
    if not head then queue('ZADD', IDS, '0', id) end
  elseif head then
    queue('HDEL', HEADS, id); queue('HDEL', BODIES, id); queue('ZREM', IDS, id)
  end
end
"""

# A merge of the lanes that wake first, so a skipped lane costs one step whatever its backlog.
_EARLIEST = r"""
local function earliest(due_by, limit, skip_lanes)
  local skip, heap, ids = {}, {}, {}
  for _, lane in ipairs(skip_lanes) do skip[lane] = true end
  local lanes = redis.call(
    'ZRANGEBYSCORE', LANES, '-inf', due_by, 'WITHSCORES', 'LIMIT', 0, limit + #skip_lanes)
  for i = 1, #lanes, 2 do -- A sorted list is a heap already.
    if not skip[lanes[i]] then
      heap[#heap + 1] = {set = LANE .. lanes[i], wake = tonumber(lanes[i + 1]), rank = 0}
    end
  end
  while #ids < limit and heap[1] and heap[1].wake <= due_by do
    local top, at = heap[1], 1
    local next_two = redis.call('ZRANGE', top.set, top.rank, top.rank + 1, 'WITHSCORES')
    ids[#ids + 1] = next_two[1]
    top.rank, top.wake = top.rank + 1, tonumber(next_two[4]) or math.huge
    while heap[2 * at] do
      local child = 2 * at
      if heap[child + 1] and heap[child + 1].wake < heap[child].wake then child = child + 1 end
      if top.wake <= heap[child].wake then break end
      heap[at], heap[child], at = heap[child], top, child
    end
  end
  return records(ids)
end
"""


def _script(parameters: str, body: str, *, uses: str = "") -> bytes:
    return f"""{_SHARED}{uses}
        local function main({parameters}) {body} end
        return cmsgpack.pack(main(unpack(cmsgpack.unpack(ARGV[1]))))
    """.encode()


GET = _script("ids", "return records(ids)")

SCAN = _script(
    "command, from, to, limit",
    "return records(redis.call(command, IDS, from, to, 'LIMIT', 0, limit))",
)

READ_TALLIES = _script(
    "from, to, limit, with_expiry",
    """
    local rows = redis.call('ZRANGEBYLEX', TALLY_IDS, from, to, 'LIMIT', 0, limit)
    for i, amount in ipairs(values(TALLIES, rows)) do
      local expiry = with_expiry and redis.call('ZSCORE', TALLY_EXPIRIES, rows[i])
      rows[i] = {rows[i], amount, expiry}
    end
    return rows
    """,
)

# `add` is flat: a tally's number, amount, expiry and ceiling, and then the next tally's.
COMMIT = _script(
    "changes, record_ids, tally_ids",
    """
    local heads, versions, written = {}, {}, {}
    for i, head in ipairs(values(HEADS, record_ids)) do
      heads[record_ids[i]] = head
      if head then versions[record_ids[i]] = cmsgpack.unpack(head) end
    end
    local stored, totals, expiries = values(TALLIES, tally_ids), {}, {}
    for i, total in ipairs(stored) do totals[i] = tonumber(total or 0) end

    local function holds(expect, add, add_size)
      for id, version in pairs(expect) do
        if (versions[id] or false) ~= version then return false end
      end
      for i = 1, add_size, 4 do
        local ceiling = add[i + 3]
        if ceiling and totals[add[i]] + add[i + 1] > ceiling then return false end
      end
      return true
    end

    local applied = {}
    for n, change in ipairs(changes) do
      local expect, put, delete, add, add_size = unpack(change)
      applied[n] = holds(expect, add, add_size)
      if applied[n] then
        for _, record in ipairs(put) do
          local id = id_of(record[1])
          written[id], versions[id] = record, record[2]
        end
        for _, key in ipairs(delete) do written[id_of(key)], versions[id_of(key)] = {}, nil end
        for i = 1, add_size, 4 do
          totals[add[i]], expiries[add[i]] = totals[add[i]] + add[i + 1], add[i + 2] or false
        end
      end
    end

    for id, record in pairs(written) do write(id, heads[id], unpack(record, 2, 6)) end
    for i, expiry in pairs(expiries) do
      if math.abs(totals[i]) >= 2 ^ 53 then error('a tally is too large to be exact') end
      queue('HSET', TALLIES, tally_ids[i], string.format('%d', totals[i]))
      if not stored[i] then queue('ZADD', TALLY_IDS, '0', tally_ids[i]) end
      score(TALLY_EXPIRIES, tally_ids[i], stored[i], expiry)
    end
    flush()
    return applied
    """,
    uses=_WRITING,
)

UPCOMING = _script("limit, skip", "return earliest(2 ^ 63, limit, skip)", uses=_EARLIEST)

CLAIM = _script(
    "due_by, new_wake, limit, skip",
    """
    local rows = earliest(due_by, limit, skip)
    for _, row in ipairs(rows) do
      local id, version, _, wake, lane, expiry = unpack(row)
      local head = cmsgpack.pack(version, wake, lane, expiry)
      write(id, head, version, nil, new_wake, lane, expiry)
    end
    flush()
    return rows
    """,
    uses=_EARLIEST + _WRITING,
)

SWEEP = _script(
    "now, limit",
    """
    local ids = redis.call('ZRANGEBYSCORE', EXPIRIES, '-inf', now, 'LIMIT', 0, limit)
    for i, head in ipairs(values(HEADS, ids)) do write(ids[i], head) end
    local old = redis.call('ZRANGEBYSCORE', TALLY_EXPIRIES, '-inf', now, 'LIMIT', 0, limit - #ids)
    for _, id in ipairs(old) do
      queue('HDEL', TALLIES, id); queue('ZREM', TALLY_IDS, id); queue('ZREM', TALLY_EXPIRIES, id)
    end
    flush()
    return #ids + #old
    """,
    uses=_WRITING,
)

# An older release's scripts read the heads before they write a record, and fail on a string.
LOCK_OUT = _script(
    "schema_key, version",
    """
    if tonumber(redis.call('GET', schema_key)) >= version then return false end
    local old_name, new_name = PREFIX .. 'heads', PREFIX .. 'heads-' .. version
    redis.call('RENAME', HEADS, new_name)
    redis.call('MSET', old_name, new_name, schema_key, version)
    return true
    """,
)
