return require("caller")({})
