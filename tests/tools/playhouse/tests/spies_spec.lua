describe("a spy", function()
  it("passes calls on, and records them", function()
    local sum = spy.new(function(one, other) return one + other, nil end)
    assert.spy(sum).was_not.called()
    assert.equal(3, sum(1, 2))
    sum(3, 4)
    assert.spy(sum).was.called()
    assert.spy(sum).was_called(2)
    assert.spy(sum).was_not_called(1)
    assert.spy(sum).was.called_with(1, 2)
    assert.spy(sum).was_not.called_with(1, 4)
    assert.spy(sum).was_not.called_with(1)
    assert.spy(sum).was.returned_with(7, nil)
    assert.spy(sum).was_not.returned_with(7)
    local counts = { at_least = { 2, 3 }, at_most = { 2, 1 }, more_than = { 1, 2 }, less_than = { 3, 2 } }
    for name, bounds in pairs(counts) do
      assert.spy(sum).was["called_" .. name](bounds[1])
      assert.spy(sum).was_not["called_" .. name](bounds[2])
    end
    assert.same({ 3, 4, n = 2 }, sum.calls[2].vals)
    assert.spy(sum:clear()).was.called(0)
    assert.error_matches(function() assert.spy(sum, "no sums").was.called() end, "^no sums\nexpected it to be called")
  end)

  it("keeps arguments as they were at the call", function()
    local note, bag = spy(), { coins = 1 }
    bag.itself = bag
    note(bag)
    bag.coins = 2
    assert.spy(note).was.called_with({ coins = 1, itself = match.is_ref(bag) })
    assert.spy(note).was_not.called_with(bag)
    assert.spy(note).was.called_with(match.is_ref(bag))
  end)

  it("stands in a table until it is reverted", function()
    local object = setmetatable({}, { __index = require("prices") })
    local watcher = spy.on(object, "of")
    assert.equal(5, object.of("ice"))
    assert.spy(object.of).was.called_with("ice")
    assert.equal(require("prices").of, watcher:revert())
    assert.same({}, object)
  end)

  it("can watch a function that waits, and never sees the runner", function()
    local waits, calls = spy.on(task, "wait"), spy.on(actor, "call")
    task.wait(2)
    spec.state(spec.probe().id)
    assert.spy(waits).was.called(1)
    assert.spy(calls).was_not.called()
  end)

  it("can be a stand-in's handler, or what is to raise", function()
    local price = stub().returns(4)
    assert.equal(4, actor.call(spec.stand_in("shop", { on_price = price }).id, "price", "ice"))
    assert.stub(price).was.called_with(match._, "ice", actor.id(), match.is_number())
    assert.has_error(spy(function() error("boom") end), "boom")
    assert.has_no.errors(setmetatable({}, { __call = function() end }))
    assert.error_matches(function() assert.has_error({}) end, "must be a function")
  end)
end)

describe("a stub", function()
  it("answers in place of the original", function()
    local prices = require("prices")
    local fake = stub(prices, "of", 1, 2)
    assert.same({ 1, 2 }, { prices.of("ice") })
    fake.on_call_with("gold").returns(99).on_call_with(match.is_number()).invokes(math.abs).by_default.returns(0)
    assert.same({ 99, 3, 0 }, { prices.of("gold"), prices.of(-3), prices.of("ice") })
    fake:revert()
    assert.equal(5, prices.of("ice"))
    assert.equal("A", stub(prices, "new", string.upper)("a"))
    prices.new:revert()
    assert.is_nil(prices.new)
  end)

  it("may be left on anything that the runner uses", function()
    mock(actor, true)
    mock(task, true)
    mock(world, true)
    assert.equal(0, select("#", actor.stop()))
    spec.probe():expect_none("mail", 1)
  end)
end)

describe("a mock", function()
  it("covers a table and the tables in it", function()
    local shop = { open = function() return true end, till = { sum = math.max }, coins = 3 }
    shop.till.shop = shop
    assert.equal(shop, require("luassert.mock")(shop))
    assert.equal(2, shop.till.sum(1, 2))
    assert.spy(shop.till.sum).was.called(1)
    assert.spy(mock.clear(shop).till.sum).was.called(0)
    assert.equal(math.max, mock.revert(shop).till.sum)
    assert.is_nil(mock(shop, true).open())
    assert.equal(3, shop.coins)
  end)
end)

it("has matchers that each fit one value and not another", function()
  local ring = {}
  for _, case in ipairs({
    { match.is_string(), "a", 1 },
    { match.is_not_nil(), false, nil },
    { match.is.truthy(), 0, false },
    { match.is_false(), false, nil },
    { match.is_equal(ring), ring, {} },
    { match.is_same({ 1 }), { 1 }, { 2 } },
    { match.is_near(1, 0.1), 1.05, "1" },
    { match.has_match("^a%d"), "a1", {} },
    { match.is_unique(), { 1, 2 }, { 1, 1 } },
    { match.all_of(match.is_number(), match.is_not_equal(1)), 2, 1 },
    { match.is_any_of(match.is_nil(), match.is_table()), {}, 1 },
    { match.none_of(match.is_nil(), match.is_table()), 1, {} },
  }) do
    assert.same({ true, false }, { case[1](case[2]), case[1](case[3]) }, tostring(case[1]))
  end
end)
