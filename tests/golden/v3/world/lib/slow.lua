local sum = 0
for n = 1, 10000 do sum = sum + n end
return sum
