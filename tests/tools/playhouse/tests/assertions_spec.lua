-- Each form must hold for its first values, and fail for its second. Its negation must do the opposite.
local function boom() error("boom") end
local function calm() end
local ring = {}
ring.next = ring
local other_ring = { next = {} }
other_ring.next.next = other_ring

local FORMS = {
  { "same", { { 1, { a = 2 } }, { 1, { a = 2 } } }, { { 1, { a = 2 } }, { 1, { a = 3 } } } },
  { "same", { ring, other_ring }, { { 1 }, { 1, 2 } } },
  { "same", { 1, 1.0 }, { { a = false }, {} } },
  { "equal", { ring, ring }, { {}, {} } },
  { "equals", { "a", "a" }, { 1, "1" } },
  { "true", { true }, { 1 } },
  { "False", { false }, {} },
  { "nil", {}, { false } },
  { "truthy", { 0 }, { false } },
  { "falsy", {}, { "" } },
  { "table", { {} }, { "" } },
  { "function", { calm }, { {} } },
  { "near", { 1, 1.05, 0.1 }, { 1, 1.2, 0.1 } },
  { "near", { 1, 0.95, 0.1 }, { 1, 0 / 0, 0.1 } },
  { "matches", { "^a%d", "a1" }, { "^a%d", "ab" } },
  { "match", { "a.", "a.", 1, true }, { "a.", "ab", 1, true } },
  { "error", { boom }, { calm } },
  { "errors", { boom, "boom" }, { boom, "boo" } },
  { "error", { function() error({ code = 1 }) end, { code = 1 } }, { boom, { code = 1 } } },
  { "error_matches", { boom, "^bo+m" }, { boom, "bang" } },
  { "unique", { { 1, 2 } }, { { 1, 1 } } },
  { "unique", { { { 1 }, { 2 } }, true }, { { { 1 }, { 1 } }, true } },
}

local function fails(assertion, arguments)
  local succeeded, problem = pcall(assertion, table.unpack(arguments))
  return not succeeded and problem:find("expected it") ~= nil
end

describe("assert", function()
  for _, form in ipairs(FORMS) do
    local name, good, bad = table.unpack(form)
    it(name, function()
      for _, assertion in ipairs({ assert[name], assert.is[name], assert["are_" .. name], assert.has[name] }) do
        assertion(table.unpack(good))
        assert(fails(assertion, bad))
      end
      for _, negation in ipairs({ assert.is_not[name], assert["is_not_" .. name], assert.has.no[name] }) do
        -- Negated, `error` is failed by any error at all.
        if bad[1] == boom and name ~= "error_matches" then
          assert(fails(negation, bad))
        else
          negation(table.unpack(bad))
        end
        assert(fails(negation, good))
      end
    end)
  end

  it("is still Lua's own", function()
    assert.same({ 1, "two" }, { assert(1, "two") })
    assert.has_error(function() assert(false, "mine") end, "mine")
    assert.has_error(function() assert(nil) end, "assertion failed!")
  end)

  it("takes a message", function()
    assert.error_matches(function() assert.equal(1, 2, "the count") end, "^the count\nexpected")
    assert.error_matches(function() assert.message("the flag").is_true(false) end, "^the flag\nexpected")
    assert.error_matches(function() assert.has_no.errors(boom, "the call") end, "^the call\nexpected")
  end)

  it("refuses a form that it does not know", function()
    assert.error_matches(function() assert.is_treu(true) end, "no assertion 'treu'")
    assert.error_matches(function() assert.is_not(false) end, "no assertion")
  end)
end)
