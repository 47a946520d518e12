-- For wrk: posts the "PATH BODY" lines of a file in turn, and prints its figures as JSON.
-- NOVEL in a body becomes a word that has not been sent before.
local lines, index = {}, 0

function init(args)
  for line in io.lines(args[1]) do lines[#lines + 1] = line end
  index = tonumber(args[2])
  math.randomseed(index)
end

local function novel_word()
  local letters = {}
  for position = 1, 8 do letters[position] = string.char(math.random(97, 122)) end
  return table.concat(letters)
end

function request()
  index = index % #lines + 1
  local path, body = lines[index]:match("(%S+) (.*)")
  return wrk.format("POST", path, {["Content-Type"] = "application/json"}, (body:gsub("NOVEL", novel_word)))
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    '{"requests": %d, "seconds": %f, "errors": %d, "p99": %f}', summary.requests, summary.duration / 1e6,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout, latency:percentile(99) / 1e6))
end
