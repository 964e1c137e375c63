/*
** The hash of strings, eight bytes at a time. A table's layout follows from it and is saved as it is, so it can never
** change without a migration that rebuilds every table.
*/

static gr_inline lua_Unsigned gr_word(const char *bytes) {
  lua_Unsigned word;
  return memcpy(&word, bytes, 8), word;
}

/* Up to eight bytes as a number that, with their count, tells them from all others. */
static gr_inline lua_Unsigned gr_short_word(const char *bytes, size_t count) {
  unsigned int low, high;
  if (count >= 4) return memcpy(&low, bytes, 4), memcpy(&high, bytes + count - 4, 4), (lua_Unsigned)high << 32 | low;
  return count == 0 ? 0 : (lu_byte)bytes[0] | (lu_byte)bytes[count / 2] << 8 | (lu_byte)bytes[count - 1] << 16;
}

static gr_inline lua_Unsigned gr_mix(lua_Unsigned word) {
  unsigned __int128 product = (unsigned __int128)word * 0x9e3779b97f4a7c15u;
  return (lua_Unsigned)product ^ (lua_Unsigned)(product >> 64);
}

static gr_inline unsigned int gr_hash(const char *bytes, size_t count, unsigned int seed) {
  lua_Unsigned state = (lua_Unsigned)seed << 32 ^ count * 0xc2b2ae3d27d4eb4fu;
  for (; count > 8; bytes += 8, count -= 8) state = gr_mix(state ^ gr_word(bytes));
  return (unsigned int)(gr_mix(state ^ gr_short_word(bytes, count)) >> 16);
}

static gr_inline int gr_same_bytes(const char *a, const char *b, size_t count) {
  for (; count > 8; a += 8, b += 8, count -= 8)
    if (gr_word(a) != gr_word(b)) return 0;
  return gr_short_word(a, count) == gr_short_word(b, count);
}
