-- Plays the village as a game client does.
local helpers = {}

---Picks the choice that has this text in it.
---@param client any
---@param page greenroom.Page
---@param text string
---@return greenroom.Page next_page
function helpers.choose(client, page, text)
  for index, choice in ipairs(page.choices) do
    if choice:find(text, 1, true) then
      client:call("choose", { choice = index })
      return (client:expect("dialogue"))
    end
  end
  error(("'%s' is not among the choices: %s"):format(text, table.concat(page.choices, " | ")), 2)
end

---Walks to a point, and talks to whoever is there.
---@param client any
---@param point Point
---@return greenroom.Page
function helpers.talk_at(client, point)
  assert.is_true(client:call("walk", point, 60))
  assert.is_true(client:call("talk"))
  return (client:expect("dialogue"))
end

---@param client any
---@return table status The last that the player has been sent.
function helpers.status(client)
  local all = client:payloads("status")
  return all[#all]
end

---@param name Address
---@return string state That of its first machine or tree.
function helpers.state_of(name)
  return (spec.eval(name, "return require('greenroom.status').active[1].state"))
end

return helpers
