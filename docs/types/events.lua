---@meta

---@alias Listener fun(payload: any, sender: ActorId?, sent_at: number)

---The payload of `said`.
---@class Said
---@field actor ActorId
---@field text string

---The payload of `actor_created` and `actor_destroyed`.
---@class ActorNews
---@field actor ActorId
---@field kind string

---The payload of `teleported`, `actor_moved` and `arrived`.
---@class Movement: Point
---@field actor ActorId

---The payload of `zone_entered`, `zone_inside` and `zone_left`.
---@class Crossing
---@field zone string
---@field actor ActorId

---What `on_collision` gets.
---@class Contact
---@field other? ActorId It is nil for a wall.

---The payload of the event `collision`.
---@class Collision: Contact
---@field actor ActorId A dynamic body.

---The payload of `cue_started`, `cue_looped` and `cue_ended`.
---@class CueNews
---@field actor ActorId
---@field name string
---@field seconds? number In `cue_started`.
---@field loops? integer In `cue_started`, unless the cue loops for ever.
---@field played? integer In `cue_looped`: the loops so far.

---The payload of `map_loading` and `map_loaded`.
---@class MapNews
---@field path string

---The payload of `state_changed`.
---@class StateChange
---@field actor ActorId
---@field machine string
---@field from? string It is nil when the machine starts.
---@field to string

---The payload of `game_over`.
---@class GameOver
---@field actor ActorId
---@field result any

---@class QueueOptions
---@field radius? number Only bodies within that distance of the caller's hear it.
---@field everywhere? boolean Whether the listeners of every world in the cluster hear it.

---@class greenroom.events
events = {}

---Listens to an event with a function, or else with the behaviour's `on_<name>`.
---@param name string
---@param fn? Listener
---@return boolean added
function events.subscribe(name, fn) end

---@param name string
---@param fn? Listener
---@return boolean removed
function events.unsubscribe(name, fn) end

---Publishes an event when the next tick begins.
---@param name string
---@param payload? any
---@param options? QueueOptions
---@return boolean has_listeners Whether anyone listens now, at any distance.
function events.queue(name, payload, options) end

---Publishes an event in the next round, and waits until every listener has returned or is waiting, or for 5 s.
---@param name string
---@param payload? any
---@return boolean heard
function events.trigger(name, payload) end

---Withdraws the oldest queued event of a name, or all of them. It waits for the count.
---@param name string
---@param all? boolean
---@return integer withdrawn
function events.abort(name, all) end

---Waits for one event. When the time is up it gives `nil, "timeout"`.
---@param name string
---@param timeout? number In simulated seconds. The default is for ever.
---@return any payload
---@return ActorId|"timeout"|nil sender
function events.wait(name, timeout) end
