//! The Lua VM of an actor.
