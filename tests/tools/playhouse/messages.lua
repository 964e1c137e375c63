return { admit = { seat = "integer" }, client_wave = { times = "integer" } }
