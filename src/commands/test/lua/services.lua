-- `spec.service`. An example's world has no real service, so each request goes to the example's actor as a call.
local json = require("greenroom.json")

local services = {}

local DEFAULT_TIMEOUT_SECONDS = 30
local CODES = { busy = true, no_service = true, timeout = true, too_large = true, unreachable = true }

---Only the example's actor has any.
---@type table<string, { answer: function, requests: ServiceOptions[] }>
local stand_ins = {}

---@param headers? table<string, any>
---@return table<string, string>
local function in_lower_case(headers)
  local lowered = {}
  for name, value in pairs(headers or {}) do
    lowered[name:lower()] = type(value) == "table" and table.concat(value, ", ") or tostring(value)
  end
  return lowered
end

---@param text? string
---@return any
local function decoded(text)
  local is_json, value = pcall(json.decode, text)
  if is_json and value ~= json.null then return value end
end

---The request as a server would see it, with every field filled in.
---@param options ServiceOptions
---@return ServiceOptions
local function complete(options)
  local body, path = options.json ~= nil and json.encode(options.json) or options.body, options.path or ""
  return {
    method = (options.method or body and "POST" or "GET"):upper(),
    path = path:find("^[^/?]") and "/" .. path or path,
    query = options.query or {},
    headers = in_lower_case(options.headers),
    body = body or "",
    json = decoded(body),
  }
end

---Makes this actor's `service` library ask the example. A reload runs this again.
function services.intercept()
  local request = rawget(service, "_spec_request") or service.request
  rawset(service, "_spec_request", request)
  rawset(service, "exists", function(name) return world.get("_spec.service." .. name) == true end)
  rawset(service, "request", function(name, options)
    -- The real function checks the arguments, and then finds no service.
    local is_valid, problem = pcall(request, name, options)
    if not is_valid then error((tostring(problem):gsub("^lib/_spec/.-:%d+: ", "")), 2) end
    local timeout = options and options.timeout or DEFAULT_TIMEOUT_SECONDS
    local call = { name = name, request = complete(options or {}) }
    local response, code, detail =
      actor.call(world.get("_spec.runner"), "_spec_service", call, { timeout = timeout, hold = false })
    if response then return response end
    return nil, code, code ~= "timeout" and detail or nil
  end)
end

---@param name string
---@param answer function
---@return ServiceStandIn
function services.supply(name, answer)
  stand_ins[name] = { answer = answer, requests = {} }
  world.set("_spec.service." .. name, true)
  return stand_ins[name]
end

---@param name string
---@param asked ServiceOptions
---@return ServiceResponse?, ServiceFailure?, string?
function services.answer(name, asked)
  local stand_in = stand_ins[name]
  if not stand_in then return nil, "no_service", ("no service is called '%s'"):format(name) end
  table.insert(stand_in.requests, asked)
  local given, code, detail = stand_in.answer(asked)
  if given == nil and CODES[code] then return nil, code, detail end
  if type(given) ~= "table" then
    error(("the service '%s' must return a response such as { json = ... }, or nil and a code"):format(name), 0)
  end
  for field in pairs(given) do
    if field ~= "status" and field ~= "headers" and field ~= "body" and field ~= "json" then
      error(("a response has status, headers, body and json, and no '%s'"):format(field), 0)
    end
  end
  local headers, body = in_lower_case(given.headers), given.body or ""
  if given.json ~= nil then
    body, headers["content-type"] = json.encode(given.json), headers["content-type"] or "application/json"
  end
  return { status = given.status or 200, headers = headers, body = body, json = decoded(body) }
end

return services
