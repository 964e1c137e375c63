return { ping = { count = "integer" } }
