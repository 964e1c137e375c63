---@meta

---The handle of a task or a timer. It means nothing to another actor, and cannot be sent.
---@class Task

---@class greenroom.task
task = {}

---Suspends the calling task for that much simulated time, and for one tick at least.
---@param seconds? number
function task.wait(seconds) end

---Runs a function as a new task, until it first waits or ends.
---@param fn function
---@param ... any Its arguments.
---@return Task
function task.spawn(fn, ...) end

---Runs a function as a new task after a wait.
---@param seconds number
---@param fn function
---@param ... any Its arguments.
---@return Task
function task.delay(seconds, fn, ...) end

---Runs a function as a new task at every multiple of a period from now.
---@param seconds number
---@param fn function
---@return Task
function task.every(seconds, fn) end

---Ends a task or a timer, and closes its `<close>` variables.
---@param handle Task
function task.cancel(handle) end

---Waits for a task to end.
---@param handle Task
---@return boolean succeeded
---@return any ... Its results, or its error, or `"cancelled"`.
function task.join(handle) end

---Runs each function as a task. When one ends, the others are cancelled.
---@param fn function
---@param ... function
---@return integer winner Its place among the arguments.
---@return any ... Its results.
function task.race(fn, ...) end

---Calls a function, and keeps the actor's mail and other tasks waiting until it has returned.
---@param fn function
---@param ... any Its arguments.
---@return any ... Its results.
function task.atomic(fn, ...) end
