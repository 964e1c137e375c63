local Usher = {}

function Usher:init()
  self.seated, self.helper = {}, print
  self.itself = self
end

function Usher:on_admit(ticket, guest)
  local receipt, code = actor.call("till", "charge", world.settings.usher.fee)
  table.insert(self.seated, ticket.seat)
  body.say("This way.")
  actor.send(guest, "seated", ticket)
  return receipt, code
end

function Usher:on_trip()
  error("tripped")
end

function Usher:on_close()
  world.stop(7)
end

function Usher:on_connected()
  client.send("welcome", { row = 1 })
end

function Usher:on_client_wave(wave, sender)
  return wave.times * 2, sender
end

function Usher:on_disconnected(news)
  self.left = news.reason
end

return Usher
