---@meta

-- What the files under tests/ have besides the API. Behaviours and modules have none of it.

---Groups examples. Its function runs at once, in every world that is started for the file.
---@type fun(name: string, body: fun())
describe = nil

---Another name for `describe`.
---@type fun(name: string, body: fun())
context = nil

---Another name for `describe`, since every example has a world of its own.
---@type fun(name: string, body: fun())
insulate = nil

---An example. Its function directs a fresh world, and may wait. Without a function it is pending.
---@type fun(name: string, body?: fun())
it = nil

---Another name for `it`.
---@type fun(name: string, body?: fun())
test = nil

---An example that is not run. Inside an example, it leaves that as pending.
---@type fun(name?: string, body?: fun())
pending = nil

---Runs before each example of this block and of the blocks in it.
---@type fun(hook: fun())
before_each = nil

---Runs after each of them, even one that has failed.
---@type fun(hook: fun())
after_each = nil

---Runs before every `before_each`. It does so for each example, since each has a world of its own.
---@type fun(hook: fun())
setup = nil

---Another name for `setup`.
---@type fun(hook: fun())
lazy_setup = nil

---Runs after every `after_each`, for each example.
---@type fun(hook: fun())
teardown = nil

---Another name for `teardown`.
---@type fun(hook: fun())
lazy_teardown = nil

---Runs when the example that calls it is over.
---@type fun(hook: fun())
finally = nil

---@alias AssertOne fun(value: any, message?: string)
---@alias AssertTwo fun(expected: any, actual: any, message?: string)
---@alias AssertNear fun(expected: number, actual: number?, tolerance: number, message?: string)
---@alias AssertMatch fun(pattern: string, actual: any, start?: integer|string, plain?: boolean, message?: string)
---@alias AssertError fun(fn: function|table, expected?: any, message?: string)
---@alias AssertErrorMatch fun(fn: function|table, pattern: string, start?: integer|string, plain?: boolean)

---A chain of words that ends in an assertion. The words may be joined by dots or by underscores.
---@class Assertions
---@field is Assertions
---@field are Assertions
---@field has Assertions
---@field does Assertions
---@field no Assertions
---@field is_not Assertions
---@field are_not Assertions
---@field has_no Assertions
---@field does_not Assertions
---@field message fun(text: string): Assertions What a failure starts with.
---@field same AssertTwo Tables by their contents, at any depth.
---@field equal AssertTwo By `==`.
---@field equals AssertTwo
---@field near AssertNear
---@field matches AssertMatch As `string.find` does.
---@field truthy AssertOne
---@field falsy AssertOne
---@field unique fun(list: table, deep?: boolean|string, message?: string) No two items are equal.
---@field is_true AssertOne
---@field is_false AssertOne
---@field is_nil AssertOne
---@field is_not_nil AssertOne
---@field is_boolean AssertOne
---@field is_number AssertOne
---@field is_string AssertOne
---@field is_table AssertOne
---@field is_function AssertOne
---@field has_error AssertError The error, less its file and line, is the same as `expected`, if that is given.
---@field errors AssertError
---@field error_matches AssertErrorMatch
---@field spy fun(spy: Spy|function, message?: string): SpyAssertions
---@field stub fun(stub: Spy|function, message?: string): SpyAssertions
---@field [string] any
---@overload fun(value: any, message?: any, ...: any): any, ...
assert = {}

---What follows `assert.spy(s)`.
---@class SpyAssertions
---@field was SpyAssertions
---@field was_not SpyAssertions
---@field called fun(times?: integer) Exactly so often, or else at least once.
---@field called_at_least fun(times: integer)
---@field called_at_most fun(times: integer)
---@field called_more_than fun(times: integer)
---@field called_less_than fun(times: integer)
---@field called_with fun(...: any) Some call had these arguments. A matcher can stand for any of them.
---@field returned_with fun(...: any) Some call had these results.
---@field [string] any

---The arguments or the results of one call, as `table.pack` gives them.
---@class SpyRecord
---@field vals table Copies, from the time of the call.
---@field refs table The values themselves.

---A callable table that records its calls. It sees only the calls that are made in the example's own actor.
---@class Spy
---@field calls SpyRecord[]
---@field returnvals SpyRecord[]
---@field callback function What it calls.
---@field clear fun(self: Spy): Spy Forgets the calls so far.
---@field revert fun(self: Spy): function? Puts the original back, and returns it.
---@overload fun(...: any): ...

---@class StubAnswer
---@field returns fun(...: any): Stub
---@field invokes fun(answer: function|Spy): Stub

---A spy that does not call the original.
---@class Stub: Spy, StubAnswer
---@field by_default StubAnswer
---@field on_call_with fun(...: any): StubAnswer For calls with these arguments. The first such case that fits is used.
---@overload fun(...: any): ...

---@class greenroom.spy
---@field new fun(callback?: function|table): Spy
---@field on fun(owner: table, key: any): Spy Puts a spy in the place of a table's function.
---@field is_spy fun(value: any): boolean
---@overload fun(callback?: function|table): Spy
spy = {}

---Puts a stub in the place of a table's function. It returns the other arguments, or calls the one function given.
---@class greenroom.stub
---@field new fun(owner?: table, key?: any, ...: any): Stub
---@overload fun(owner?: table, key?: any, ...: any): Stub
stub = {}

---Puts spies, or stubs, in the place of all the functions in a table and in the tables inside it.
---@class greenroom.mock
---@field new fun(object: table, uses_stubs?: boolean): any
---@field clear fun(object: table): any
---@field revert fun(object: table): any
---@overload fun(object: table, uses_stubs?: boolean): any
mock = {}

---Matchers, such as `match.is_string()` and `match.is_not_near(1, 0.1)`. Their words are joined as an assertion's are.
---@class greenroom.match
---@field _ table Fits any value.
---@field [string] any
match = {}

---How the worlds of a block's examples begin.
---@class SpecWorld
---@field director? boolean Whether main.lua runs. By default the example takes its place.
---@field actors? boolean|string[] Whether the map's actors take part, or which, by kind or name. By default none does.
---@field map? string|false Another map than the world's, or `false` for open ground.
---@field settings? table Merged into `world.settings`.
---@field seconds? number The simulated time after which the example fails.

---@class Received
---@field name string
---@field payload any
---@field sender? ActorId
---@field sent_at number
---@field actor ActorId Who got it.

---What an actor or a client has been sent. A message is unread until `expect` takes it.
---@class Inbox
---@field received Received[] All of it, oldest first.
local Inbox = {}

---Takes the oldest unread message of a name, or of any. It waits for one, and fails the example if none comes.
---@param name? string
---@param seconds? number The default is 5.
---@return any payload
---@return ActorId? sender
---@return number sent_at
Inbox.expect = function(self, name, seconds) end

---Waits, and fails the example if such a message is unread or comes meanwhile.
---@param name? string
---@param seconds? number The default is 5.
Inbox.expect_none = function(self, name, seconds) end

---How many messages have come so far, of one name or in all.
---@param name? string
---@return integer
Inbox.count = function(self, name) end

---The payloads of the messages of a name so far.
---@param name string
---@return any[]
Inbox.payloads = function(self, name) end

---An actor that records its mail, or all the actors of a replaced kind.
---@class Probe: Inbox
---@field id ActorId A replaced kind has none.
---@field spawned { id: ActorId, args: any }[] The actors that have begun.
local Probe = {}

---Subscribes the probe to events.
---@param ... string
---@return Probe self
Probe.listen = function(self, ...) end

---`actor.send`, with the probe as the sender.
---@param to Address
---@param name string
---@param payload? any
Probe.send = function(self, to, name, payload) end

---`actor.call`, with the probe as the sender.
---@param to Address
---@param name string
---@param payload? any
---@param timeout? number
---@return any ...
Probe.call = function(self, to, name, payload, timeout) end

---A game client. Its inbox has what its actor gives to `client.send`.
---@class Client: Inbox
local Client = {}

---Has the actor run `on_client_<name>`.
---@param name string
---@param payload? any
Client.send = function(self, name, payload) end

---The same, and waits for the results. A failure gives `nil, code, detail`.
---@param name string
---@param payload? any
---@param timeout? number
---@return any ...
Client.call = function(self, name, payload, timeout) end

---Has the actor run `on_disconnected`.
---@param reason? string The default is `"closed"`.
Client.disconnect = function(self, reason) end

---`init` and `on_<name>`, as in a behaviour. Any value but a function is the reply itself.
---@alias Handlers table<string, any>

---@class greenroom.spec
---@field seed integer This world's seed.
spec = {}

---Says how the worlds of this block's examples begin. An inner block's options win.
---@param options SpecWorld
spec.world = function(options) end

---Spawns an actor that records its mail, and answers every call with nothing.
---@param name? string
---@param place? Point Where its body stands.
---@return Probe
spec.probe = function(name, place) end

---Spawns a probe that answers.
---@param name? string
---@param handlers Handlers
---@param place? Point
---@return Probe
spec.stand_in = function(name, handlers, place) end

---Makes stand-ins of the actors of a kind: in a block, all of them, and in an example, those that begin later.
---@param kind string
---@param handlers? Handlers
---@return Probe
spec.replace = function(kind, handlers) end

---Connects a client to an actor, which runs `on_connected`.
---@param to Address
---@return Client
spec.client = function(to) end

---A copy of an actor's `self`, without what cannot be sent.
---@param to Address
---@return table<string, any>
spec.state = function(to) end

---Runs Lua in an actor, with `self` in scope and the arguments as `...`. Its error is raised here.
---@param to Address
---@param code string An expression, or statements.
---@param ... any
---@return any ...
spec.eval = function(to, code, ...) end

---Calls a function once a tick, until it gives a true value. If it never does, the example fails.
---@param condition fun(): any
---@param seconds? number The default is 60.
---@return any value
spec.eventually = function(condition, seconds) end

---A file's new text, a function that edits its text, `true` for the world's own file, or `false` to remove it.
---@alias FileChange string|boolean|fun(text: string): string

---Reloads the world with these files changed, and waits for that. With no files, every actor reloads its present code.
---It raises an error if the reload is refused.
---@param files? table<string, FileChange> By path, such as `behaviours/guard.lua`.
spec.reload = function(files) end

---Allows the script errors that have this text in their message. If there is none, the example fails.
---@param text? string
spec.expect_error = function(text) end

---Makes the example pass if a script calls `world.stop` with this status, and fail otherwise.
---@param status? integer The default is 0.
spec.expect_stop = function(status) end

---@class ServiceStandInResponse
---@field status? integer The default is 200.
---@field headers? table<string, string>
---@field body? string
---@field json? any In place of `body`.

---@class ServiceStandIn
---@field requests ServiceOptions[] Those that it has been given so far, oldest first.

---Answers every actor's requests to a service. The function may wait, and may return nil and a code.
---@param name string
---@param answer fun(request: ServiceOptions): ServiceStandInResponse?, ServiceFailure?, string?
---@return ServiceStandIn
spec.service = function(name, answer) end
