return { motto = "a constant that is too long to be one of Lua's short strings" }
