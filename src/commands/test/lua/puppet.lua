-- The behaviour of probes and stand-ins. It passes all its mail to the example's actor, where the spec's functions are.

---@class Mail
---@field probe ActorId|string The probe's actor, or the kind that it replaces.
---@field actor ActorId
---@field name? string Without one, the actor has just begun, and `payload` is its `args`.
---@field payload any
---@field sender? ActorId
---@field sent_at? number

---@param succeeded boolean?
---@param ... any
---@return any ...
local function results(succeeded, ...)
  if succeeded == false then error(..., 0) end
  if succeeded then return ... end
end

---@param kind? string The kind that it stands in for.
---@return table behaviour
return function(kind)
  ---@param name? string
  ---@param payload any
  ---@param sender? ActorId
  ---@param sent_at? number
  ---@return any ...
  local function pass_on(name, payload, sender, sent_at)
    -- The map's actors begin in the round in which the example's actor is made known. This waits for one round.
    if not world.get("_spec.runner") then events.abort("_spec") end
    local id = actor.id()
    ---@type Mail
    local mail = { probe = kind or id, actor = id, name = name, payload = payload, sender = sender, sent_at = sent_at }
    return results(actor.call(world.get("_spec.runner"), "_spec_mail", mail, { timeout = math.huge, hold = false }))
  end

  local Puppet = { restart = "never" }

  ---@param args any
  function Puppet:init(args)
    task.spawn(pass_on, nil, args)
  end

  return setmetatable(Puppet, {
    __index = function(_, key)
      local name = type(key) == "string" and key:match("^on_(.+)")
      return name and function(_, ...) return pass_on(name, ...) end or nil
    end,
  })
end
