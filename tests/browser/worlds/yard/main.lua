-- Open ground, and no bodies until a test asks for some.
return {}
