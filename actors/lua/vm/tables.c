/* Fast paths that make, fill and free the small tables that messages and handlers use. */

/* An empty table with 2^`bits` nodes, or NULL if the free lists lack the blocks. It never collects. */
static gr_inline Table *gr_small_table(lua_State *L, unsigned int bits) {
  global_State *g = G(L);
  Vm *vm = g->ud;
  size_t node_bytes = sizeof(Node) << (bits & 3), bytes = sizeof(Table) + node_bytes;
  FreeList *heads = &gr_kept[(sizeof(Table) - 1) / 8], *bodies = &gr_kept[(node_bytes - 1) / 8];
  Table *table;
  Node *nodes;
  if (bits > 3 || heads->first == NULL || bodies->first == NULL || vm->used + bytes > vm->ceiling) return NULL;
  vm->used += bytes, g->GCdebt += bytes;
  table = gr_pop_block(heads), nodes = gr_pop_block(bodies);
  *table = (Table){.next = g->allgc, .tt = LUA_VTABLE, .marked = luaC_white(g), .flags = cast_byte(maskflags),
                   .lsizenode = cast_byte(bits), .node = nodes, .lastfree = nodes + (1 << bits)};
  /* One store sets a node's two tags and its link. */
#pragma GCC unroll 4
  for (int i = 0; i < 1 << bits; i++) memcpy(&nodes[i].u.tt_, &(lua_Unsigned){LUA_VEMPTY}, sizeof(lua_Unsigned));
  g->allgc = obj2gco(table);
  gr_charge(10);
  return table;
}

/* A table with that many nodes, a power of two, and no items. NULL as for gr_small_table. */
__attribute__((noinline)) Table *gr_record(lua_State *L, unsigned int fields) {
  /* Most of the work folds away for a constant size. */
  if (fields == 4) return gr_small_table(L, 2);
  return fields == 2 ? gr_small_table(L, 1) : gr_small_table(L, (unsigned int)__builtin_ctz(fields));
}

static gr_inline void gr_free_table(lua_State *L, Table *table) {
  global_State *g = G(L);
  size_t node_bytes = sizeof(Node) << (table->lsizenode & 3), bytes = sizeof(Table) + node_bytes;
  FreeList *heads = &gr_kept[(sizeof(Table) - 1) / 8], *bodies = &gr_kept[(node_bytes - 1) / 8];
  if (table->array != NULL || isdummy(table) || table->lsizenode > 3 || heads->room == 0 || bodies->room == 0)
    return luaH_free(L, table);
  ((Vm *)g->ud)->used -= bytes, g->GCdebt -= bytes;
  gr_push_block(bodies, table->node);
  gr_push_block(heads, table);
}

/* Adds a short string key whose own node has never been used, which is how most fields of a new table come. */
static gr_inline int gr_set_at_home(lua_State *L, Table *table, const TValue *key, const TValue *value) {
  Node *home = ttisshrstring(key) && !isdummy(table) && !ttisnil(value) ? hashstr(table, tsvalue(key)) : NULL;
  if (home == NULL || !keyisnil(home)) return 0;
  setnodekey(L, home, key);
  setobj2t(L, gval(home), value);
  luaC_barrier(L, table, key);
  return 1;
}

/*
** Adds a short string key whose own node is taken, if the next free node is at hand. It puts each key where luaH_newkey
** would, and handles the two commonest cases: the node's key is at home there, or follows its home directly.
*/
static __attribute__((noinline)) int gr_set_nearby(lua_State *L, Table *table, const TValue *key, const TValue *value) {
  Node *home = hashstr(table, tsvalue(key)), *spare = table->lastfree, *others_home;
  if (isdummy(table) || ttisnil(value) || isempty(gval(home)) || !keyisshrstr(home)) return 0;
  do {
    if (spare-- == table->node) return 0;
  } while (!keyisnil(spare));
  others_home = hashstr(table, keystrval(home));
  if (others_home == home) {
    gnext(spare) = gnext(home) != 0 ? (int)(home + gnext(home) - spare) : 0;
    gnext(home) = (int)(spare - home);
    home = spare;
  } else {
    if (others_home + gnext(others_home) != home || gnext(home) != 0) return 0;
    gnext(others_home) = (int)(spare - others_home);
    *spare = *home;
  }
  table->lastfree = spare;
  setnodekey(L, home, key);
  setobj2t(L, gval(home), value);
  luaC_barrier(L, table, key);
  return 1;
}

/* Assigns to a new field of a table without metamethods. A look for `key`, a short string, has given `slot`. */
static gr_inline int gr_add_field(lua_State *L, const TValue *object, const TValue *slot, const TValue *key,
                                  const TValue *value) {
  Table *table = slot == &absentkey ? hvalue(object) : NULL;
  if (table == NULL || table->metatable != NULL || table->proxy) return 0;
  if (!gr_set_at_home(L, table, key, value) && !gr_set_nearby(L, table, key, value)) return 0;
  invalidateTMcache(table);
  luaC_barrier(L, table, value);
  return 1;
}
