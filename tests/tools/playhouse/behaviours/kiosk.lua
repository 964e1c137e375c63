local prices = require("prices")

local Kiosk = { version = 1 }

function Kiosk:init()
  self.runs, self.reloads = 0, {}
end

function Kiosk:run()
  self.runs = self.runs + 1
  task.wait(math.huge)
end

function Kiosk:reloaded(from_version)
  table.insert(self.reloads, from_version)
end

function Kiosk:on_price(item)
  return prices.of(item)
end

return Kiosk
