---@meta greenroom.fsm

---A state may also have handlers, as `on_<name> = function(owner, machine, payload, sender, sent_at)`.
---@class greenroom.State
---@field enter? fun(owner: any, machine: greenroom.Machine, ...: any) Runs first, with the arguments of `go`.
---@field run? fun(owner: any, machine: greenroom.Machine, ...: any): any Runs next. It may return a state to go to.
---@field exit? fun(owner: any, machine: greenroom.Machine) Runs when the state's tasks have been cancelled.
---@field subscribe? string[] Events that its handlers hear while it is active.
---@field [string] any

---@class greenroom.Machine
---@field state? string The active state's name. It is nil once the machine has stopped.
local Machine = {}

---Leaves the active state and enters another, or the same one afresh. It does not return to a task of the state.
---@param state string
---@param ... any For `enter` and `run`.
function Machine:go(state, ...) end

---Leaves the active state, for good. Closing a machine does the same.
function Machine:stop() end

---As `task.spawn`, but the task is cancelled when the active state is left.
---@param fn function
---@param ... any
---@return Task
function Machine:spawn(fn, ...) end

---As `task.delay`, for as long as the active state lasts.
---@param seconds number
---@param fn function
---@param ... any
---@return Task
function Machine:delay(seconds, fn, ...) end

---As `task.every`, for as long as the active state lasts.
---@param seconds number
---@param fn function
---@return Task
function Machine:every(seconds, fn) end

---@class greenroom.MachineDefinition
local MachineDefinition = {}

---Starts a machine. One that `run` starts is stopped when `run`'s tasks are cancelled.
---@param owner any What each function of a state is given first. Usually `self`.
---@param state? string The default is the initial one.
---@param ... any For `enter` and `run`.
---@return greenroom.Machine
function MachineDefinition:start(owner, state, ...) end

---@class greenroom.fsm
local fsm = {}

---@param name string For `state_changed` and the web console.
---@param description { initial: string, states: table<string, greenroom.State> }
---@return greenroom.MachineDefinition
function fsm.define(name, description) end

return fsm
