/*
** When and what the collector collects. It marks and frees with Lua's own code, but marks stay set.
**
** An object that has survived one collection is old and black. Storing a young object in an old one marks it, and a
** thread is gray from when it is touched until the next collection. So a minor collection visits only what has just
** run and what has just been allocated. One follows each turn, when nearly all of that is garbage and still in the
** cache, and the next actor gets the same memory back. A major collection follows once the count has doubled.
**
** Scripts can see collections, so each must happen at the same point in every run. Only the count (count.c) and what a
** save keeps may decide when. Between turns every object is old, which is also how a state is loaded.
**
** In the global state, `survival` is the newest old object, and a minor collection is due when `GCdebt` is positive.
*/

#define GR_NURSERY_BYTES (16 << 10)
/* However small a heap is, it may grow by this much before a major collection. */
#define GR_GROWTH_BYTES_MIN (4 << 10)
/* A major collection costs one step for this many surviving bytes. Long strings need no visit, and are free. */
#define GR_BYTES_PER_STEP 64

/* Call this before writing to the stack of a thread that is not running. */
static inline void gr_touch(lua_State *th) {
  if (!isgray(th)) linkgclist(th, G(th)->gray);
}

/* No stack may move if `keeps_stacks`. */
static void gr_begin_marking(global_State *g, int keeps_stacks) {
  g->gcstate = GCSatomic, g->gcemergency = (lu_byte)keeps_stacks, g->gcstopem = 1;
  if (g->survival != NULL) return;
  markvalue(g, &g->l_registry);
  markmt(g);
}

/* Frees the young objects that are not marked, and gives the size of the long strings among the others. */
static size_t gr_free_unmarked(lua_State *L) {
  global_State *g = G(L);
  size_t long_string_bytes = 0;
  int has_cleared_cache = 0;
  g->gray = g->grayagain, g->grayagain = NULL; /* the threads that are running */
  g->gcstate = GCSpropagate;
  gr_forget_dead_copies(gr_vm(L));
  for (GCObject **link = &g->allgc, *object; (object = *link) != g->survival;) {
    if (!iswhite(object) || object == obj2gco(g->mainthread)) {
      if (object->tt == LUA_VLNGSTR && !gr_is_from_file(object)) long_string_bytes += gco2ts(object)->u.lnglen;
      link = &object->next;
      continue;
    }
    *link = object->next;
    if (object->tt == LUA_VSHRSTR && !has_cleared_cache) luaS_clearcache(g), has_cleared_cache = 1;
    gr_free_object(L, object);
  }
  g->survival = g->allgc;
  g->gcemergency = g->gcstopem = 0;
  return long_string_bytes;
}

static void gr_collect_young(lua_State *L) {
  gr_begin_marking(G(L), 1);
  propagateall(G(L));
  gr_free_unmarked(L);
}

/* Near the limit the nursery is smaller, so that short-lived garbage does not bring on major collections. */
static void gr_open_nursery(lua_State *L) {
  Vm *vm = gr_vm(L);
  size_t size = GR_NURSERY_BYTES + vm->used / 8, room = vm->used < vm->limit ? vm->limit - vm->used : 0;
  if (size > room / 2) size = room / 2 + GR_NURSERY_BYTES / 4;
  G(L)->GCdebt = -(l_mem)size;
}

/* In an emergency an allocation is under way, and no stack may move. */
static void gr_collect_all(lua_State *L, int is_emergency) {
  global_State *g = G(L);
  Vm *vm = gr_vm(L);
  size_t short_string_bytes, long_string_bytes;
  for (GCObject *object = g->allgc; object != NULL; object = object->next)
    makewhite(g, object), object->marked &= ~GR_NOTED;
  g->gray = g->survival = NULL;
  gr_touch(g->mainthread), gr_touch(L);
  gr_begin_marking(g, is_emergency);
  short_string_bytes = gr_mark_all(g);
  long_string_bytes = gr_free_unmarked(L);
  gr_touch(L);
  if (g->strt.nuse < g->strt.size / 4 && g->strt.size > MINSTRTABSIZE) {
    Count count = gr_suspend_count(L);
    luaS_resize(L, g->strt.size / 2);
    gr_restore_count(L, count);
  }
  vm->used += short_string_bytes - vm->surplus, vm->surplus = short_string_bytes;
  vm->live = vm->used;
  if (vm->least_live > vm->live) vm->least_live = vm->live;
  gr_charge_for_collection(vm, 50 + (vm->live - long_string_bytes) / GR_BYTES_PER_STEP);
  gr_open_nursery(L);
}

static gr_inline void gr_collect_all_if_due(lua_State *L) {
  Vm *vm = gr_vm(L);
  if (vm->live == 0) vm->live = vm->used; /* what a new actor has built so far is nearly all in use */
  else if (vm->used > 2 * vm->live + GR_GROWTH_BYTES_MIN) gr_collect_all(L, 0);
}

/* Runs when the nursery is full. */
static void gr_collect(lua_State *L) {
  if (gcrunning(G(L))) {
    gr_touch(G(L)->mainthread), gr_touch(L);
    gr_collect_young(L);
    gr_touch(L);
    gr_collect_all_if_due(L);
  }
  gr_open_nursery(L);
}

/* Leaves the state as loading its save would: all old, with its threads tidy. L is the main thread, and is idle. */
static gr_inline void gr_make_all_old(lua_State *L) {
  global_State *g = G(L);
  gr_reset_main_thread(L);
  if (g->allgc != g->survival) {
    gr_collect_young(L);
  } else {
    /* With nothing young there is nothing to mark. */
    for (GCObject *object = g->gray; object != NULL;) {
      nw2black(object);
      if (l_likely(object->tt == LUA_VTHREAD)) gr_tidy_thread(gco2th(object)), object = gco2th(object)->gclist;
      else object = *getgclist(object);
    }
    g->gray = NULL;
  }
  g->GCdebt = -GR_NURSERY_BYTES;
}

void gr_settle(lua_State *L) { gr_make_all_old(L); }

/* A sleeping actor must not keep the memory that one busy turn needed. Returns whether it has collected. */
static gr_inline int gr_collect_before_sleep(lua_State *L) {
  Vm *vm = gr_vm(L);
  if (l_likely(vm->used <= 2 * vm->least_live + GR_NURSERY_BYTES)) return 0;
  gr_collect_all(L, 0);
  vm->least_live = vm->live;
  return 1;
}

/* Settles the state, without the garbage that it would not keep in its sleep. */
void gr_trim_and_settle(lua_State *L) {
  gr_settle(L);
  if (gr_collect_before_sleep(L)) gr_settle(L);
}

/* Ends a turn. A turn in which nothing ran must change nothing, since a loaded world may have more such turns. */
void gr_end_turn(lua_State *L, int may_sleep) {
  int has_run = G(L)->gray != NULL;
  gr_make_all_old(L);
  if (!has_run) return;
  if (!may_sleep || !gr_collect_before_sleep(L)) gr_collect_all_if_due(L);
  if (l_unlikely(G(L)->gray != NULL)) gr_settle(L);
}
