---@meta greenroom.tree

---@class greenroom.Node

---A leaf is a function of the tree's context, and may wait. It fails by returning `false` or `nil`.
---@alias greenroom.Branch greenroom.Node|fun(context: any): any

---@class greenroom.tree
local tree = {}

---Runs a tree to its end, and waits.
---@param root greenroom.Branch
---@param context? any What each leaf and condition is given. Usually `self`.
---@return boolean succeeded
function tree.run(root, context) end

---Runs the children in turn, until one fails.
---@param name string
---@param children greenroom.Branch[]
---@return greenroom.Node
---@overload fun(children: greenroom.Branch[]): greenroom.Node
function tree.sequence(name, children) end

---Runs the children in turn, until one succeeds.
---@param name string
---@param children greenroom.Branch[]
---@return greenroom.Node
---@overload fun(children: greenroom.Branch[]): greenroom.Node
function tree.selector(name, children) end

---A selector that drops the running child when the condition of an earlier guard turns true.
---@param name string
---@param children greenroom.Branch[]
---@return greenroom.Node
---@overload fun(children: greenroom.Branch[]): greenroom.Node
function tree.priority(name, children) end

---Runs the children at once. It succeeds when all have, and fails as soon as one does.
---@param name string
---@param children greenroom.Branch[]
---@return greenroom.Node
---@overload fun(children: greenroom.Branch[]): greenroom.Node
function tree.parallel(name, children) end

---Runs the children at once, and ends as the first to end does.
---@param name string
---@param children greenroom.Branch[]
---@return greenroom.Node
---@overload fun(children: greenroom.Branch[]): greenroom.Node
function tree.race(name, children) end

---Gives a branch the name that the web console shows.
---@param name string
---@param child greenroom.Branch
---@return greenroom.Node
function tree.named(name, child) end

---Runs the child while a condition holds. If that does not hold, or ceases to, it cancels the child and fails.
---@param condition fun(context: any): any
---@param child greenroom.Branch
---@param seconds? number Between two checks. The default is one tick.
---@return greenroom.Node
function tree.guard(condition, child, seconds) end

---Waits, and succeeds.
---@param seconds number
---@return greenroom.Node
function tree.wait(seconds) end

---Turns success into failure, and failure into success.
---@param child greenroom.Branch
---@return greenroom.Node
function tree.invert(child) end

---Succeeds, however the child ends.
---@param child greenroom.Branch
---@return greenroom.Node
function tree.succeed(child) end

---Runs the child so many times, unless it fails.
---@param times number
---@param child greenroom.Branch
---@return greenroom.Node
function tree.times(times, child) end

---Runs the child until it succeeds, so many times at most.
---@param times number
---@param child greenroom.Branch
---@return greenroom.Node
function tree.retry(times, child) end

---Runs the child again and again, once a tick at most.
---@param child greenroom.Branch
---@return greenroom.Node
function tree.forever(child) end

---Cancels the child and fails, if it takes longer than that.
---@param seconds number
---@param child greenroom.Branch
---@return greenroom.Node
function tree.timeout(seconds, child) end

---Fails at once for that long after the child has succeeded.
---@param seconds number
---@param child greenroom.Branch
---@return greenroom.Node
function tree.cooldown(seconds, child) end

return tree
