return { init = function() actor.spawn("smith", nil, { name = "smith" }) end }
