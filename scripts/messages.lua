-- What each message and event carries. A payload that does not fit is refused where it is sent.
return {
  -- Events.
  hour = { day = "integer", hour = "integer" },
  growl = { x = "number", y = "number" },
  alarm = { x = "number", y = "number", cause = "string?" },

  -- To the shopkeeper.
  buy = { item = "string", coins = "integer?" },
  sell = { item = "string" },

  -- To the wizard.
  talk = { topic = "string?" },

  -- To a guard.
  hurt = { damage = "number" },
}
