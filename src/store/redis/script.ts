import type { Counters } from '../../warmth/policy/index.ts';
import { RETENTION_MS } from '../store.ts';
import { AT, CLAIMABLE, PREFIX, VERSION_BYTES } from './format.ts';

/** Keys are strings, because Lua would round them. A `length` is that of the next value in the batch's bytes. */
export type Step =
  | [
      name: 'recall',
      credential: string,
      keys: string[],
      claims: [key: string, length: number][],
      tallies: string[],
      trace: string | false,
    ]
  | [name: 'put', scope: string, key: string, length: number]
  | [name: 'drop', scope: string, key: string, stamp: number]
  | [name: 'touch', scope: string, key: string]
  | [name: 'add' | 'seed', scope: string, key: string, counters: Counters]
  | [name: 'tie', credential: string, scope: string]
  | [name: 'publish', message: string];

/** A recall's. `found` alternates keys and values; an empty buffer stands for nothing. */
export type Answer = [scope: Buffer, found: Buffer[], tallies: Buffer[], trace: Buffer];

/**
 * Runs a batch of steps atomically, and returns an answer for each recall.
 *
 * A batch runs only if the replica's mark is as its last batch left it. That is how a replica learns that Redis has
 * lost data, and why a batch that turns up from an abandoned connection does nothing.
 */
export const SCRIPT: string = `
local PREFIX, RETENTION = '${PREFIX}', '${RETENTION_MS}'
local VERSION = string.char(${VERSION_BYTES.join()})
local call = redis.call
local lastMark, nextMark, now, steps = unpack(cjson.decode(ARGV[1]))

if (call('GET', KEYS[1]) or '') ~= lastMark then return redis.error_reply('LOST Redis has lost data') end
call('SET', KEYS[1], nextMark, 'PX', RETENTION)

local taken = 0
local function take(length)
  taken = taken + length
  return ARGV[2]:sub(taken - length + 1, taken)
end

local function hasVersion(value)
  return type(value) == 'string' and value:sub(1, #VERSION) == VERSION
end

-- Flags, stamp and length of the links, if the value is a live record of this version.
local function header(value)
  if not hasVersion(value) or #value < ${AT.links} then return end
  local flags, stamp, expires, linksLength = struct.unpack('>BddI4', value, ${AT.flags + 1})
  if expires > now then return flags, stamp, linksLength end
end

local function stampAt(name)
  local _, stamp = header(redis.pcall('GETRANGE', name, '0', '${AT.links - 1}'))
  return stamp
end

local function write(name, value)
  local left = struct.unpack('>d', value, ${AT.expires + 1}) - now
  call('SET', name, value, 'PX', string.format('%d', math.max(1, math.ceil(left))))
end

local function readAll(start, keys)
  local values = {}
  for from = 1, #keys, 1000 do
    local names = {}
    for at = from, math.min(from + 999, #keys) do names[at - from + 1] = start .. keys[at] end
    for at, value in ipairs(call('MGET', unpack(names))) do values[from + at - 1] = value end
  end
  return values
end

local function countersAt(name)
  local value = redis.pcall('GET', name)
  if not hasVersion(value) then return end
  local ok, counters = pcall(cmsgpack.unpack, value:sub(#VERSION + 1))
  if ok and type(counters) == 'table' then return counters end
end

local answers, run = {}, {}

function run.recall(credential, keys, claims, tallyKeys, traceKey)
  local scope = call('MGET', PREFIX .. 'c:' .. credential)[1] or credential
  local start = PREFIX .. 'r:' .. scope .. ':'
  local found, flagsOf = {}, {}
  for _, claim in ipairs(claims) do keys[#keys + 1] = claim[1] end
  while #keys > 0 do
    local linked = {}
    for at, value in ipairs(readAll(start, keys)) do
      local key = keys[at]
      if value and not flagsOf[key] then
        local flags, _, linksLength = header(value)
        if flags then
          flagsOf[key] = flags
          found[#found + 1] = key
          found[#found + 1] = value
          for link in value:sub(${AT.links + 1}, ${AT.links} + linksLength):gmatch('[^,]+') do
            if not flagsOf[link] then linked[#linked + 1] = link end
          end
        end
      end
    end
    keys = linked
  end
  for _, claim in ipairs(claims) do
    local value, flags = take(claim[2]), flagsOf[claim[1]]
    if value ~= '' and (not flags or flags == ${CLAIMABLE}) then write(start .. claim[1], value) end
  end
  local tallies = readAll(PREFIX .. 't:' .. scope .. ':', tallyKeys)
  for at, value in ipairs(tallies) do tallies[at] = hasVersion(value) and value:sub(#VERSION + 1) or '' end
  local trace = traceKey and call('MGET', PREFIX .. 'r::' .. traceKey)[1]
  answers[#answers + 1] = { scope, found, tallies, header(trace) and trace or '' }
end

-- A write that was held up, or is being replayed, must not undo a later one.
function run.put(scope, key, length)
  local name, value = PREFIX .. 'r:' .. scope .. ':' .. key, take(length)
  if (stampAt(name) or 0) <= struct.unpack('>d', value, ${AT.stamp + 1}) then write(name, value) end
end

function run.drop(scope, key, stamp)
  local name = PREFIX .. 'r:' .. scope .. ':' .. key
  if (stampAt(name) or math.huge) <= stamp then call('DEL', name) end
end

function run.touch(scope, key)
  local name = PREFIX .. 'r:' .. scope .. ':' .. key
  if not stampAt(name) then return end
  call('SETRANGE', name, '${AT.expires}', struct.pack('>d', now + RETENTION))
  call('PEXPIRE', name, RETENTION)
end

function run.add(scope, key, increments)
  local name = PREFIX .. 't:' .. scope .. ':' .. key
  local counters = countersAt(name) or {}
  for counter, increment in pairs(increments) do
    local sum = (tonumber(counters[counter]) or 0) + (tonumber(increment) or 0)
    counters[counter] = sum ~= 0 and sum or nil
  end
  if next(counters) then call('SET', name, VERSION .. cmsgpack.pack(counters), 'PX', RETENTION) else call('DEL', name) end
end

function run.seed(scope, key, counters)
  if not countersAt(PREFIX .. 't:' .. scope .. ':' .. key) then run.add(scope, key, counters) end
end

function run.tie(credential, scope)
  call('SET', PREFIX .. 'c:' .. credential, scope, 'PX', RETENTION)
end

function run.publish(message)
  call('PUBLISH', PREFIX, message)
end

for _, step in ipairs(steps) do run[step[1]](unpack(step, 2)) end
return answers
`;
