-- What the actor's state machines and trees are doing. The inspector reads `active` without running any code.
local kept = select(2, ...) --[[@as Kept]]

kept.status = kept.status or { active = {} }
return kept.status --[[@as Status]]
