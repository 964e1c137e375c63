describe("the guard", function()
  ---@type ActorId
  local guard

  before_each(function()
    guard = actor.spawn("guard", { beat = 30 }, { x = 0, y = 0 })
  end)

  it("knows the password", function()
    assert.is_true(actor.call(guard, "password", { word = "swordfish" }))
    assert.is_false(actor.call(guard, "password", { word = "herring" }))
  end)

  it("reports after each round", function()
    local listener = spec.probe():listen("said")
    assert.are.same({ actor = guard, text = "All's well." }, listener:expect("said", 30))
    assert.near(20, world.time(), 0.5)
  end)
end)
