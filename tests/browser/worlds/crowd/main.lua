local Main = {}

function Main:run()
  for index = 0, 9999 do
    actor.spawn("walker", nil, { name = "walker" .. index, x = index % 100 * 4, y = index // 100 * 3 })
    if index % 500 == 499 then task.wait() end
  end
end

return Main
