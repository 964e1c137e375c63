local prices = {}

function prices.of(item)
  return item == "programme" and 2 or 5
end

return prices
