local Puppet = {}

function Puppet:init(args)
  self.notes = args
end

function Puppet:doze()
  task.wait(3600)
end

function Puppet:run()
  self:doze()
  print("awake")
end

function Puppet:on_note(text)
  self.last = text
end

function Puppet:on_fail(text)
  error(text)
end

function Puppet:on_count(limit)
  local sum = 0
  for step = 1, limit do sum = sum + step % 7 end
  return sum
end

function Puppet:on_client_echo(message)
  client.send(message.name, message.payload)
end

return Puppet
