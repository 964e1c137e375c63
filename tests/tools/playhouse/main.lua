local Main = {}

function Main:init()
  self.curtain = "up"
end

function Main:on_curtain()
  return self.curtain
end

return Main
