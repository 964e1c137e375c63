---@meta greenroom.status

---@class greenroom.status
local status = {}

---The machines and trees that are running in this actor, oldest first. It is for reading.
---@type { name: string, state: string }[]
status.active = {}

return status
