---@meta greenroom.dialogue

---One conversation. Its other fields are the script's own.
---@class greenroom.Talk
---@field player Address
---@field node? string The name of the node that it has reached.
---@field [string] any

---One turn of a conversation, as the web console shows it. With no choices, it is the last.
---@class greenroom.Page
---@field speaker? string
---@field text string
---@field choices string[]

---@alias greenroom.Text string|fun(owner: any, talk: greenroom.Talk): string

---@class greenroom.Choice
---@field text greenroom.Text
---@field to? string|fun(owner: any, talk: greenroom.Talk): string? The next node. With none, the conversation ends.
---@field when? fun(owner: any, talk: greenroom.Talk): any Whether it is offered. It is asked again when it is chosen.
---@field action? fun(owner: any, talk: greenroom.Talk) Runs when it is chosen.

---@class greenroom.DialogueNode
---@field text greenroom.Text
---@field speaker? string
---@field enter? fun(owner: any, talk: greenroom.Talk) Runs before the text is made.
---@field choices? greenroom.Choice[]|fun(owner: any, talk: greenroom.Talk): greenroom.Choice[]

---@class greenroom.DialogueDescription
---@field start string|fun(owner: any, talk: greenroom.Talk): string
---@field nodes table<string, greenroom.DialogueNode>
---@field speaker? string
---@field idle_seconds? number After which a conversation is forgotten. The default is 300.

---@alias greenroom.Refusal "ended"|"busy"|"no_conversation"|"no_choice"|"unavailable"

---@class greenroom.Conversations
local Conversations = {}

---Begins a conversation, in place of any that the player is in.
---@param player Address
---@param data? table The first fields of the talk.
---@return greenroom.Page? page
---@return greenroom.Refusal? refusal
function Conversations:begin(player, data) end

---@param player Address
---@param index any The place of a choice on the player's page.
---@return greenroom.Page? page
---@return greenroom.Refusal? refusal
function Conversations:choose(player, index) end

---@param player Address
---@return greenroom.Page? page Nil if the player is in no conversation.
---@return greenroom.Talk? talk
function Conversations:page(player) end

---@param player Address
---@return boolean was_talking
function Conversations:leave(player) end

---@class greenroom.Dialogue
local Dialogue = {}

---Makes the table of one NPC's conversations. Keep it in `self`.
---@param owner any What each function of the dialogue is given first. Usually `self`.
---@return greenroom.Conversations
function Dialogue:open(owner) end

---@class greenroom.dialogue
local dialogue = {}

---@param name string
---@param description greenroom.DialogueDescription
---@return greenroom.Dialogue
function dialogue.define(name, description) end

return dialogue
