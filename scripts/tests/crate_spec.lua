local helpers = require("tests.helpers")

describe("the crate", function()
  local crate

  before_each(function()
    crate = actor.spawn("crate", nil, { x = 58.5, y = 22.5 })
    task.wait(1)
  end)

  it("bites the player", function()
    local player = spec.probe("player", { x = 54.5, y = 24.5 })
    assert.are.same({ damage = world.settings.crate.bite }, (player:expect("hurt")))
  end)

  it("flees for a while when it is hurt", function()
    assert.are.equal("crate > fight > chase", helpers.state_of(crate))
    actor.call(crate, "hurt", { damage = 1 })
    task.wait(0.1)
    assert.are.equal("crate > fight > flee", helpers.state_of(crate))
    task.wait(world.settings.crate.fear_seconds)
    assert.are.equal("crate > fight > chase", helpers.state_of(crate))
  end)

  it("goes home from outside its territory", function()
    spec.eval(crate, "body.teleport(40.5, 24.5)")
    task.wait(0.5)
    assert.are.equal("crate > go home", helpers.state_of(crate))
    spec.eventually(function() return helpers.state_of(crate) == "crate > fight > chase" end)
    assert.is_true(world.position(crate) > 52)
  end)
end)
