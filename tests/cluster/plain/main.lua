return {
  on_whoami = function(_, _, sender) return sender end,
}
