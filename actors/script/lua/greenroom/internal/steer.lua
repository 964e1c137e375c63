-- Carries out a scene's command in the actor that the scene has selected. The engine calls this file with the command's
-- name, which is a function of greenroom.internal.walk, and its arguments.
local command = ... --[[@as "follow"|"release"]]

return require("greenroom.internal.walk")[command](select(2, ...))
