/*
** When and what the collector collects. It marks and frees with Lua's own code, but marks stay set.
**
** An object that has survived one collection is old and black. Storing a young object in an old one marks it, and a
** thread is gray from when it is touched until the next collection. So a minor collection visits only what has just
** run and what has just been allocated. One follows each turn, when nearly all of that is garbage and still in the
** cache, and the next actor gets the same memory back. A major collection follows once the heap has doubled.
**
** In the global state, `survival` is the newest old object, `GCestimate` the size that calls for a major collection,
** and `lastatomic` the least that one has left since the last that followed a turn.
*/

#define GR_NURSERY_BYTES (16 << 10)
/* A larger heap may have deep stacks, which are not worth visiting after every turn. */
#define GR_SMALL_HEAP_BYTES (256 << 10)

/* Before anything is written to the stack of a thread that is not running. */
static inline void gr_touch(lua_State *th) {
  if (!isgray(th)) linkgclist(th, G(th)->gray);
}

/* Marks from the gray objects, and frees the young that are left. A running thread goes back to gray. */
static void gr_mark_and_free(lua_State *L, int keeps_stacks) {
  global_State *g = G(L);
  int has_cleared_cache = 0;
  g->gcstate = GCSatomic, g->gcemergency = (lu_byte)keeps_stacks, g->gcstopem = 1;
  if (g->survival == NULL) {
    markvalue(g, &g->l_registry);
    markmt(g);
  }
  propagateall(g);
  g->gray = g->grayagain, g->grayagain = NULL;
  g->gcstate = GCSpropagate;
  for (GCObject **link = &g->allgc, *object; (object = *link) != g->survival;) {
    if (!iswhite(object) || object == obj2gco(g->mainthread)) {
      link = &object->next;
      continue;
    }
    *link = object->next;
    if (novariant(object->tt) == LUA_TSTRING && !has_cleared_cache) luaS_clearcache(g), has_cleared_cache = 1;
    object->tt == LUA_VTABLE ? gr_free_table(L, gco2t(object)) : freeobj(L, object);
  }
  g->survival = g->allgc;
  g->gcemergency = g->gcstopem = 0;
  luaE_setdebt(g, -(l_mem)(GR_NURSERY_BYTES + gettotalbytes(g) / 8));
}

static void gr_collect_running(lua_State *L, int keeps_stacks) {
  gr_touch(G(L)->mainthread), gr_touch(L);
  gr_mark_and_free(L, keeps_stacks);
  gr_touch(L);
}

/* In an emergency an allocation is under way, and no stack may move. */
static void gr_collect_all(lua_State *L, int is_emergency) {
  global_State *g = G(L);
  for (GCObject *object = g->allgc; object != NULL; object = object->next) makewhite(g, object);
  g->gray = g->survival = NULL;
  gr_collect_running(L, is_emergency);
  if (!is_emergency && g->strt.nuse < g->strt.size / 4 && g->strt.size > MINSTRTABSIZE) luaS_resize(L, g->strt.size / 2);
  g->GCestimate = 2 * gettotalbytes(g);
  if (g->lastatomic > gettotalbytes(g)) g->lastatomic = gettotalbytes(g);
}

static void gr_collect_old_if_due(lua_State *L) {
  global_State *g = G(L);
  if (g->GCestimate == 0)
    g->GCestimate = 2 * gettotalbytes(g);
  /* From half its limit on, the collection that running into the limit brings is soon enough. */
  else if (gettotalbytes(g) > g->GCestimate && gettotalbytes(g) < gr_vm(L)->limit / 2)
    gr_collect_all(L, 0);
}

/* The nursery is full. */
static void gr_collect(lua_State *L) {
  if (!gcrunning(G(L))) return luaE_setdebt(G(L), -GR_NURSERY_BYTES);
  gr_collect_running(L, 1);
  gr_collect_old_if_due(L);
}

/* A turn is over. L is the main thread. */
void gr_sweep(lua_State *L, int may_sleep) {
  global_State *g = G(L);
  if (may_sleep && gettotalbytes(g) > 2 * g->lastatomic + GR_NURSERY_BYTES) {
    /* It must not keep for long what one busy turn needed. */
    gr_collect_all(L, 0);
    g->lastatomic = gettotalbytes(g);
  } else if (g->allgc != g->survival && gettotalbytes(g) <= GR_SMALL_HEAP_BYTES) {
    if (lua_gettop(L) > 0) gr_touch(L);
    gr_mark_and_free(L, 1);
    gr_collect_old_if_due(L);
  }
}
