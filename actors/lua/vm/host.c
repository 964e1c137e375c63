/*
** Host functions. To Lua each is a C function whose address is a small number, and calling it comes here. This asks
** Rust what to do, and then does the part that may jump. A frame that waits in a host function contains only the
** function and its arguments, so it can be saved.
*/

enum { GR_ENTERED, GR_RESUMED, GR_CALL_RETURNED, GR_CALL_FAILED };
/* What Rust answers when it is not a count of results. GR_CALL - n calls a function with n arguments. */
enum { GR_RAISE = -1, GR_WAIT = -2, GR_PAUSE = -3, GR_ABANDON = -4, GR_CALL = -5 };

/* What `Library` in src/image.rs says of each host function. */
enum { GR_TAKES_TEXT = 1, GR_RETURNS_RESULTS = 2 };
static lu_byte *gr_traits;

static int gr_host_resumed(lua_State *L, int status, lua_KContext function);
static int gr_host_called(lua_State *L, int status, lua_KContext function);

/* Runs the Rust part. Gives the number of results, or else what is left to do. */
static gr_inline int gr_ask_host(lua_State *L, int function, int phase) {
  Vm *vm = gr_vm(L);
  size_t used = vm->used;
  int flow;
  vm->ceiling = SIZE_MAX;
  flow = gr_host_call(vm, L, function, phase);
  if (l_unlikely(gr_fuel <= gr_fuel_mark)) gr_sample_if_due(L); /* what it has charged is laid at its caller's line */
  vm->ceiling = vm->limit;
  luaC_checkGC(L);
  if (l_unlikely(vm->used > vm->limit) && flow >= 0 && vm->used > used && !gr_make_room(L, 0)) luaM_error(L);
  return flow;
}

static __attribute__((noinline)) int gr_follow(lua_State *L, int function, int flow) {
  Vm *vm = gr_vm(L);
  switch (flow) {
    case GR_RAISE: gr_keep_ending(L); return lua_error(L);
    case GR_ABANDON: gr_end(L, GR_ABANDONED);
    case GR_WAIT:
    case GR_PAUSE:
      vm->suspended = flow == GR_WAIT ? GR_WAITING : GR_PAUSED;
      return lua_yieldk(L, 0, function, gr_host_resumed);
    default: {
      int arguments = GR_CALL - flow;
      int status = lua_pcallk(L, arguments, LUA_MULTRET, -arguments - 2, function, gr_host_called);
      return gr_host_called(L, status, function);
    }
  }
}

static gr_inline int gr_host(lua_State *L, int function, int phase) {
  int flow = gr_ask_host(L, function, phase);
  return l_likely(flow >= 0) ? flow : gr_follow(L, function, flow);
}

static int gr_host_resumed(lua_State *L, int status, lua_KContext function) {
  (void)status;
  /* No collection can be due here, since gr_resume has just checked. So skipping gr_host changes nothing. */
  if (gr_vm(L)->has_no_results && (gr_traits[function] & GR_RETURNS_RESULTS)) return 0;
  return gr_host(L, (int)function, GR_RESUMED);
}

static int gr_host_called(lua_State *L, int status, lua_KContext function) {
  return gr_host(L, (int)function, errorstatus(status) ? GR_CALL_FAILED : GR_CALL_RETURNED);
}

static int gr_host_entered(lua_State *L, int function) {
  for (int i = 1; (gr_traits[function] & GR_TAKES_TEXT) && i <= lua_gettop(L); i++) {
    luaL_tolstring(L, i, NULL);
    lua_replace(L, i);
  }
  return gr_host(L, function, GR_ENTERED);
}

/*
** What luaD_precall would do with a host function, for the interpreter's call instruction. If the function waits and no
** C frame lies between the interpreter and lua_resume, no jump is needed: this returns 1, and the interpreter returns.
*/
static int gr_call_host(lua_State *L, StkId called, int wanted) {
  int function = gr_host_index(fvalue(s2v(called))), flow;
  CallInfo *ci;
  if (l_unlikely(gr_traits[function] & GR_TAKES_TEXT)) return luaD_precall(L, called, wanted), 0;
  checkstackGCp(L, LUA_MINSTACK, called);
  ci = prepCallInfo(L, called, wanted, CIST_C, L->top.p + LUA_MINSTACK);
  gr_spend(L, 1 + (size_t)(L->top.p - called) / 4);
  flow = gr_ask_host(L, function, GR_ENTERED);
  /* `resumed_at` is the depth of C calls that lua_resume left. A frame that cannot yield sets higher bits. */
  if (flow == GR_WAIT && L->nCcalls == L->resumed_at) {
    gr_vm(L)->suspended = GR_WAITING, L->status = LUA_YIELD;
    ci->u2.nyield = 0, ci->u.c.k = gr_host_resumed, ci->u.c.ctx = function;
    return 1;
  }
  if (l_unlikely(flow < 0)) flow = gr_follow(L, function, flow);
  if (flow == 0 && wanted == 0) L->top.p = ci->func.p, L->ci = ci->previous;
  else gr_charge(flow / 4), luaD_poscall(L, ci, flow);
  return 0;
}

/* Replaces the value at the top by a closure of a host function over it. */
void gr_close_over(lua_State *L, int function) { lua_pushcclosure(L, gr_host_function(function), 1); }

int gr_can_wait(lua_State *L) { return gr_vm(L)->can_wait && yieldable(L) && !gr_vm(L)->ending; }

int gr_can_pause(lua_State *L) { return gr_vm(L)->can_pause && gr_can_wait(L); }

/* What the payload codec builds values with. They never collect, so nothing needs an anchor or a barrier. */

/*
** Messages repeat the same few keys and tags. Counting each copy would cause needless major collections, so strings of
** up to `free_bytes` are not counted until the next major collection.
*/
static gr_inline TString *gr_host_string(lua_State *L, const char *text, size_t length, size_t free_bytes) {
  /* Most are names that the scripts spell out. */
  TString *shared = length <= 8 ? gr_shared_string(G(L), text, length, gr_hash(text, length, G(L)->seed)) : NULL;
  return shared != NULL ? shared : length <= free_bytes ? internshrstr(L, text, length) : luaS_newlstr(L, text, length);
}

TString *gr_string(lua_State *L, const char *text, size_t length) { return gr_host_string(L, text, length, 8); }

#define GR_FREE_KEY_BYTES 16

/* What gr_key would give, if that is a string of the image and is not counted. Otherwise NULL. */
TString *gr_known_key(lua_State *L, const char *text, size_t length) {
  return length <= GR_FREE_KEY_BYTES ? gr_shared_string(G(L), text, length, gr_hash(text, length, G(L)->seed)) : NULL;
}

TString *gr_key(lua_State *L, const char *text, size_t length) {
  return gr_host_string(L, text, length, GR_FREE_KEY_BYTES);
}

Table *gr_table(lua_State *L, unsigned int list, unsigned int fields) {
  Table *table = list == 0 && fields > 0 ? gr_small_table(L, luaO_ceillog2(fields)) : NULL;
  if (table != NULL) return invalidateTMcache(table), table;
  table = luaH_new(L);
  if (fields > 0) setnodevector(L, table, fields);
  if (list > 0) {
    table->array = luaM_newvector(L, list, TValue);
    table->alimit = list;
    for (unsigned int i = 0; i < list; i++) setempty(&table->array[i]);
  }
  invalidateTMcache(table);
  return table;
}

/* Writes `text` `times` times, by repeatedly doubling what it has written. Returns the end of the output. */
static char *gr_repeat(char *to, const char *text, size_t length, size_t times) {
  size_t all = length * times, done = times > 0 ? length : 0;
  memcpy(to, text, done);
  for (; done < all; done *= 2) memcpy(to + done, to, done < all - done ? done : all - done);
  return to + all;
}

void gr_set(lua_State *L, Table *table, const TValue *key, TValue *value) {
  if (gr_set_at_home(L, table, key, value) || ttisnil(key) || (ttisfloat(key) && luai_numisnan(fltvalue(key)))) return;
  luaH_set(L, table, key, value);
}

/* Whether the string belongs to the image, and so is the same object in every state created from that image. */
int gr_is_shared(lua_State *L, TString *s) { return gr_shared_string(G(L), getshrstr(s), s->shrlen, s->hash) == s; }

/*
** The counter that the VM's own functions charge. They also charge it while no Lua code is running, when nobody pays.
*/
lua_Integer *gr_meter(void) { return &gr_fuel; }

unsigned int gr_list_size(const Table *table) { return luaH_realasize(table); }

/* One of the host's own tables, which are at indices of the registry below 1, where no anchor is. */
Table *gr_own_table(lua_State *L, int index, int create) {
  Table *registry = hvalue(&G(L)->l_registry);
  const TValue *found = luaH_getint(registry, index);
  TValue table;
  if (ttistable(found)) return hvalue(found);
  if (!create) return NULL;
  sethvalue(L, &table, luaH_new(L));
  if (index < 0) invalidateTMcache(hvalue(&table));
  luaH_setint(L, registry, index, &table);
  luaC_barrier(L, registry, &table);
  return hvalue(&table);
}

/* Pops a table, and makes it one of the host's own. */
void gr_set_own_table(lua_State *L, int index) { lua_rawseti(L, LUA_REGISTRYINDEX, index); }

static gr_inline const TValue *gr_at_anchor(lua_State *L, int anchor) {
  Table *registry = hvalue(&G(L)->l_registry);
  return (unsigned int)anchor - 1 < registry->alimit ? &registry->array[anchor - 1] : luaH_getint(registry, anchor);
}

const TValue *gr_anchored(lua_State *L, int anchor) { return gr_at_anchor(L, anchor); }

/* Reads a field of an anchored value as Lua would, or gives NULL where that takes running code. */
const TValue *gr_inherited(lua_State *L, int anchor, TString *key) {
  const TValue *object = gr_at_anchor(L, anchor);
  for (int depth = 0; depth < 16 && ttistable(object) && !hvalue(object)->proxy; depth++) {
    Table *table = hvalue(object);
    const TValue *found = l_likely(key->tt == LUA_VSHRSTR) ? luaH_getshortstr(table, key) : luaH_getstr(table, key);
    if (!isempty(found)) return found;
    object = fasttm(L, table->metatable, TM_INDEX);
    if (object == NULL) return &G(L)->nilvalue;
  }
  return NULL;
}
