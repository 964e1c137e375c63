---@meta greenroom.quest

---By default an event counts for `payload.player`, or else `payload.actor`, or else its sender.
---@class greenroom.Step
---@field name string
---@field event string
---@field text? string
---@field count? integer How many such events it takes. The default is 1.
---@field shared? boolean Whether an event counts for every player at this step.
---@field player? fun(owner: any, payload: any, sender: ActorId?): Address? For whom an event counts.
---@field when? fun(owner: any, player: Address, payload: any, sender: ActorId?): any Whether it counts.
---@field done? fun(owner: any, player: Address)

---Once the quest is complete, it has no step, text or counts.
---@class greenroom.Progress
---@field quest string
---@field complete boolean
---@field step? string
---@field text? string
---@field count? integer
---@field needed? integer

---@class greenroom.QuestDescription
---@field steps greenroom.Step[]
---@field changed? fun(owner: any, player: Address, progress: greenroom.Progress?)
---@field reward? fun(owner: any, player: Address) Runs once, after the last step.

---@class greenroom.QuestLog
local QuestLog = {}

---@param player Address
---@return boolean began False if the player is on the quest, or has completed it.
function QuestLog:begin(player) end

---@param player Address
---@return greenroom.Progress? progress Nil if the player has not begun.
function QuestLog:progress(player) end

---Counts something as if it had come as an event.
---@param event string
---@param payload? any
---@param sender? Address
---@return boolean counted
function QuestLog:notify(event, payload, sender) end

---Drops a player's progress, so that the quest can be begun again.
---@param player Address
---@return boolean had_begun
function QuestLog:forget(player) end

---@class greenroom.Quest
local Quest = {}

---Makes a log of all players' progress, which listens to the steps' events. Call it in `init`, and keep it in `self`.
---@param owner any What each function of the quest is given first. Usually `self`.
---@return greenroom.QuestLog
function Quest:track(owner) end

---@class greenroom.quest
local quest = {}

---@param name string
---@param description greenroom.QuestDescription
---@return greenroom.Quest
function quest.define(name, description) end

return quest
