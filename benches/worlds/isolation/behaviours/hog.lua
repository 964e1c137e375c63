local Hog = { restart = "never" }

function Hog:run()
  self.hoard = {}
  while true do self.hoard[#self.hoard + 1] = { #self.hoard, ("x"):rep(100) } end
end

return Hog
