local helpers = require("tests.helpers")

describe("an example", function()
  local trail = {}
  before_each(function() table.insert(trail, "outer") end)
  after_each(function() assert.same({ "outer", "inner", "body", "final", "inner after" }, trail) end)

  describe("in a block", function()
    before_each(function() table.insert(trail, "inner") end)
    after_each(function() table.insert(trail, "inner after") end)

    for round = 1, 2 do
      it("directs a fresh world, " .. round, function()
        finally(function() table.insert(trail, "final") end)
        table.insert(trail, "body")
        assert.same({ 0, 1, actor.id() }, { world.tick(), actor.count(), actor.find("main") })
        assert.is_nil(world.get("used"))
        world.set("used", true)
        assert.is_true(world.blocked(3.5, 0.5))
        assert.equal("usher", world.map().objects[1].class)
      end)
    end
  end)
end)

it("waits an hour", function()
  task.wait(3600)
  assert.equal(3600, world.time())
end)

describe("a probe", function()
  it("records what it gets, with no time lost", function()
    local usher, guest = helpers.usher(), spec.probe()
    guest:send(usher, "admit", { seat = 4 })
    assert.same({ { seat = 4 }, usher, 0 }, { guest:expect("seated") })
    assert.same({ 0, 1, 0 }, { world.tick(), guest:count("seated"), guest:count("other") })
    guest:expect_none("seated", 2)
    assert.equal(2, world.time())
    assert.same({ nil, "no_actor" }, { guest:call(usher, "admit", { seat = 5 }) })
    assert.error_matches(function() guest:expect_none() end, "not to get a message")
    assert.same({ { seat = 4 }, { seat = 5 } }, guest:payloads("seated"))
  end)

  it("listens to events, and has a body", function()
    local ear = spec.probe("ear", { x = 1, y = 0.5 }):listen("said")
    actor.send(helpers.usher(), "admit", { seat = 1 })
    assert.equal("This way.", ear:expect("said").text)
    assert.same({ 1, 0.5 }, { world.position("ear") })
  end)

  it("waits for no longer than it is told, whatever else comes", function()
    local probe = spec.probe()
    task.every(0.35, function() actor.send(probe.id, "noise") end)
    assert.error_matches(function() probe:expect("signal", 3) end, 'unread messages are { "noise"')
    assert.equal(3, world.time())
  end)

  it("can be the director", function()
    local director = spec.stand_in("main", { on_curtain = "down" })
    actor.send(helpers.usher(), "admit", { seat = 2 })
    assert.same({ seat = 2 }, director:expect("seated"))
    assert.equal("down", spec.probe():call("main", "curtain"))
  end)
end)

describe("a stand-in", function()
  it("answers with the spec's own functions, which may call and wait", function()
    local takings = 0
    spec.stand_in("bank", { on_rate = 3 })
    local till = spec.stand_in("till", {
      on_charge = function(_, fee)
        task.wait(1)
        takings = takings + fee * actor.call("bank", "rate")
        return "paid", takings
      end,
    })
    assert.same({ "paid", 6 }, { actor.call(helpers.usher(), "admit", { seat = 1 }) })
    assert.equal(2, till:expect("charge"))
  end)

  it("can fail", function()
    spec.expect_error("jammed")
    spec.stand_in("till", { on_charge = function() error("jammed") end })
    assert.same({ nil, "failed" }, { actor.call(helpers.usher(), "admit", { seat = 1 }) })
  end)

  it("takes the place of a kind", function()
    local tills = spec.replace("till", {
      init = function(self, args) self.float = args end,
      on_charge = function(self) return self.float end,
    })
    local first, second = actor.spawn("till", 10), actor.spawn("till", 20)
    assert.same({ 10, 20 }, { actor.call(first, "charge"), (actor.call(second, "charge")) })
    assert.same({ { id = first, args = 10 }, { id = second, args = 20 } }, tills.spawned)
    assert.error_matches(function() spec.replace("tlil") end, "did you mean 'till'")
  end)

  describe("for the map's actors", function()
    spec.world({ actors = true })
    local tills = spec.replace("till", { on_charge = "waived" })
    spec.replace("ghost", { on_haunt = "boo" })

    it("is there from the start, also for a kind with no file", function()
      assert.equal("waived", (actor.call("north", "admit", { seat = 1 })))
      assert.equal(1, tills:count("charge"))
      assert.equal("boo", actor.call(actor.spawn("ghost"), "haunt"))
    end)
  end)
end)

describe("spec.world", function()
  spec.world({ actors = { "north", "till" }, settings = { usher = { fee = 9 } } })

  it("picks the map's actors by name and by kind", function()
    assert.same({ true, false, true }, { actor.alive("north"), actor.alive("south"), actor.alive("till") })
  end)

  describe("within another", function()
    spec.world({ director = true, settings = { usher = { doors = { "west" } } } })

    it("runs the director, and merges the settings", function()
      assert.equal("up", actor.call("main", "curtain"))
      assert.same({ 0, 4 }, { world.tick(), actor.count() })
      assert.same({ fee = 9, doors = { "west" } }, spec.eval("north", "world.settings.usher"))
      assert.equal(9, world.settings.usher.fee)
    end)
  end)

  describe("with no map", function()
    spec.world({ map = false, actors = false })
    it("gives open ground", function() assert.is_nil(world.map()) end)
  end)
end)

describe("any actor", function()
  it("shows its data, and runs code", function()
    local usher = helpers.usher()
    assert.equal(2, spec.eval(usher, "self.seated = { ... } return #self.seated", 7, 8))
    assert.same({ seated = { 7, 8 } }, spec.state(usher))
    assert.error_matches(function() spec.eval(usher, "error('no')") end, "no$")
    assert.error_matches(function() spec.state("nobody") end, "no_actor")
  end)

  it("can have a client", function()
    local usher = helpers.usher()
    local player = spec.client(usher)
    assert.same({ row = 1 }, player:expect("welcome"))
    assert.same({ 6 }, { player:call("wave", { times = 3 }) })
    assert.same({ nil, "no_handler" }, { player:call("bow") })
    assert.error_matches(function() player:send("wave", { times = "x" }) end, "'client_wave': payload.times")
    player:disconnect("idle")
    assert.equal("idle", spec.eventually(function() return spec.state(usher).left end))
  end)

  it("may fail when that is expected", function()
    spec.expect_error("usher.lua:17: tripped")
    actor.send(helpers.usher(), "trip")
  end)

  it("may stop the world when that is expected", function()
    spec.expect_stop(7)
    actor.send(helpers.usher(), "close")
  end)
end)
