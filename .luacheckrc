-- What the engine adds to Lua 5.4. Naming each field lets luacheck catch a misspelt call.
stds.greenroom = {
  read_globals = {
    actor = {
      fields = { "alive", "call", "count", "find", "id", "migrate", "receive", "send", "spawn", "stop", "watch" },
    },
    backend = { fields = { "emit" } },
    body = {
      fields = {
        "cue", "say", "show",
        "face", "facing", "position", "teleport",
        "force", "freeze", "impulse", "velocity",
        "flee", "follow", "follow_path", "move_to", "stop",
      },
    },
    client = { fields = { "send" } },
    events = { fields = { "abort", "queue", "subscribe", "trigger", "unsubscribe", "wait" } },
    log = { fields = { "debug", "error", "info", "warn" } },
    metrics = { fields = { "count", "gauge" } },
    resource = { fields = { "acquire", "define", "remove" } },
    service = { fields = { "exists", "request" } },
    task = { fields = { "atomic", "cancel", "delay", "every", "join", "race", "spawn", "wait" } },
    world = {
      fields = {
        "game_over", "name", "save", "stop", "tick", "time",
        "get", "set", "shown",
        "facing", "nearby", "position", "visible",
        "load_map", "map", "objects", "tile",
        "add_zone", "remove_zone",
        "blocked", "find_path", "line_of_sight", "random_point", "set_blocked", "set_cost",
        settings = { other_fields = true },
      },
    },
  },
}

std = "lua54+greenroom"
max_line_length = 120
-- Hooks and handlers are methods, whether or not they use `self`.
self = false

-- Definitions declare the globals, with functions that have no bodies.
files["docs/types"] = {
  globals = {
    "actor", "backend", "body", "client", "events", "log", "math", "metrics", "print",
    "require", "task", "warn", "world",
    "resource",
    "service",
  },
  unused_args = false,
  -- The tables that only carry a class's methods.
  ignore = { "241" },
}

-- A saved world, whose text must not change.
files["tests/golden/top_level_v2"] = { globals = { "Count", "Counts" } }

-- These tests extend the string library on purpose.
files["actors/script/tests"] = { globals = { "string" } }

-- What `greenroom test` gives to the files under a world's tests/.
local spec_globals = {
  "after_each", "assert", "before_each", "context", "describe", "finally", "insulate", "it", "lazy_setup",
  "lazy_teardown", "match", "mock", "pending", "setup", "spec", "spy", "stub", "teardown", "test",
}
stds.spec = { read_globals = {} }
for _, name in ipairs(spec_globals) do stds.spec.read_globals[name] = { other_fields = true } end
for _, folder in ipairs({
  "scripts/tests", "src/commands/new/world/tests", "tests/services/world/tests", "tests/tools/playhouse/tests",
}) do
  files[folder] = { std = "+spec" }
end
files["docs/types/spec.lua"] = { globals = spec_globals }
