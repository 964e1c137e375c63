---@meta

---@class greenroom.body
body = {}

---Where the caller's body is, or `nil` if there is none.
---@return number? x
---@return number? y
function body.position() end

---Puts the body at a point, and creates it if need be.
---@param x number
---@param y number
function body.teleport(x, y) end

---Walks to a point by a way round the walls, and waits until the walk is over.
---@param x number
---@param y number
---@param speed? number In tiles a second. The default is the behaviour's `body.speed`.
---@return true? arrived
---@return ("unreachable"|"interrupted")? reason
function body.move_to(x, y, speed) end

---Ends the walk, if there is one.
function body.stop() end

---Queues a `said` event. It needs no body.
---@param text string|number
function body.say(text) end
