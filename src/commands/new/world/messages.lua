-- What each message carries. A payload that does not fit is refused where it is sent.
return {
  password = { word = "string" },
}
