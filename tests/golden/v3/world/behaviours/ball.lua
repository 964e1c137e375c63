return { body = { dynamic = true }, init = function() body.impulse(10, 0) end }
