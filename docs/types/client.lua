---@meta

---The game client that is bound to this actor. What it sends runs `on_client_<name>`.
---@class greenroom.client
client = {}

---Pushes a message to the client. Without a connected client, it goes nowhere.
---@param name string
---@param payload? any It raises if JSON cannot hold this.
function client.send(name, payload) end
