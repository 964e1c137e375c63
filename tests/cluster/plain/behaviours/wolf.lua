-- Avoids others, and keeps a list of the wolves that come into its sight and leave it.
local Wolf = { body = { speed = 6, avoid = true, sight = { radius = 5, kinds = { "wolf" } } } }

function Wolf:init()
  self.sights = {}
end

function Wolf:on_seen(news)
  table.insert(self.sights, "+" .. news.actor)
end

function Wolf:on_unseen(news)
  table.insert(self.sights, ("-%s@%s"):format(news.actor, news.x))
end

return Wolf
