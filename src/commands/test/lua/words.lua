-- An assertion's or matcher's name is a chain of words, joined by dots or underscores: `is_not_nil` is `is.Not.Nil`.
local FILLERS = { is = true, are = true, was = true, has = true, does = true }
local NEGATIONS = { ["not"] = true, no = true }

local words = {}

---@param chain string[]
---@param key any
---@return string[] longer A copy of the chain, with the words of the key.
function words.extend(chain, key)
  local longer = table.move(chain, 1, #chain, 1, {})
  for word in string.gmatch(string.lower(tostring(key)), "[^_]+") do table.insert(longer, word) end
  return longer
end

---@param chain string[]
---@return string name Without the words that negate, or are only for readability.
---@return boolean is_negated
function words.parse(chain)
  local is_negated, rest = false, {}
  for _, word in ipairs(chain) do
    if NEGATIONS[word] then
      is_negated = not is_negated
    elseif not FILLERS[word] then
      table.insert(rest, word)
    end
  end
  return table.concat(rest, "_"), is_negated
end

return words
