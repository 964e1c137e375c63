//! One script actor: its tasks, handlers and Lua API.
