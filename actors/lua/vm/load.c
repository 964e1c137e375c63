/*
** Builds a heap from the bytes that save.c wrote. It trusts none of them: every count is bounded by the bytes that are
** left, every reference has its type checked, and every frame must fit the instruction that called it.
**
** The collector is stopped throughout, so objects need no anchors, and a half-built heap is only ever freed.
*/

typedef struct Loader {
  lua_State *L;
  const unsigned char *at, *end;
  int chunk_count; /* their main functions are at the bottom of L's stack */
  GR_LIST_OF(GCObject *) objects;
  Table *compiled; /* before format 3: the chunks that came from `load`, by a hash of their text's and name's addresses */
  GR_LIST_OF(size_t) scratch;
  size_t used; /* the saved count, or 0 before format 3 */
  Table *roots; /* only in a debugger's copy: the list that takes its further roots */
  const char *fault;
} Loader;

static l_noret gr_reject(Loader *l, const char *fault) {
  l->fault = fault;
  luaD_throw(l->L, LUA_ERRMEM);
}

#define gr_require(l, condition, fault) (l_likely(condition) ? (void)0 : gr_reject(l, fault))
#define gr_bytes_left(l) ((lua_Unsigned)((l)->end - (l)->at))

static const unsigned char *gr_get_bytes(Loader *l, lua_Unsigned count) {
  gr_require(l, count <= gr_bytes_left(l), "it ends too soon");
  return (l->at += count) - count;
}

static lua_Unsigned gr_get(Loader *l, lua_Unsigned most) {
  lua_Unsigned number = 0;
  for (int shift = 0;; shift += 7) {
    unsigned char byte = *gr_get_bytes(l, 1);
    gr_require(l, shift < 64, "a number is too long");
    number |= (lua_Unsigned)(byte & 0x7f) << shift;
    if (byte < 0x80) break;
  }
  gr_require(l, number <= most, "a number is out of range");
  return number;
}

static lua_Integer gr_get_signed(Loader *l) {
  lua_Unsigned zigzag = gr_get(l, ~(lua_Unsigned)0);
  return (lua_Integer)(zigzag >> 1 ^ -(zigzag & 1));
}

#define gr_get_serial(l) ((unsigned int)gr_get(l, UINT_MAX))

/* NULL for none, which only a continuation may be. */
static const Native *gr_get_native(Loader *l, int is_continuation) {
  unsigned int id;
  const Native *native;
  memcpy(&id, gr_get_bytes(l, sizeof id), sizeof id);
  if (id == 0 && is_continuation) return NULL;
  native = gr_native_with_id(id);
  gr_require(l, native != NULL && native->is_continuation == is_continuation, "it names an unknown function");
  return native;
}

static int gr_upvalues_of(lua_CFunction function) {
  return function == gr_gmatch_next ? 4 : function == gr_coroutine_wrapped || function == gr_host_function(2) ? 1 : 0;
}

static GCObject *gr_get_tagged_object(Loader *l, int tag);

/* A reference to an object of one type, or with `optional` to none. */
static GCObject *gr_get_object(Loader *l, int type, int optional) {
  int tag = (int)gr_get(l, GR_TAG_MAX);
  GCObject *object;
  if (tag == GR_NIL && optional) return NULL;
  /* Headers contain only strings and chunks, so checking first keeps them from nesting. */
  gr_require(l, type != LUA_TSTRING || tag == GR_STRING || tag == GR_CONSTANT || tag == GR_SEEN, "a reference has the wrong type");
  gr_require(l, type != LUA_TPROTO || tag == GR_CHUNK || tag == GR_SEEN, "a reference has the wrong type");
  object = gr_get_tagged_object(l, tag);
  gr_require(l, novariant(object->tt) == type, "a reference has the wrong type");
  return object;
}

#define gr_get_string(l) gco2ts(gr_get_object(l, LUA_TSTRING, 0))

static Proto *gr_compile_again(Loader *l, TString *text, TString *name) {
  Proto *root;
  gr_require(l, tsslen(text) <= GR_LOAD_BYTES_MAX, "a chunk is too long");
  gr_require(l, luaL_loadbufferx(l->L, getstr(text), tsslen(text), getstr(name), "t") == LUA_OK, "a chunk does not compile");
  root = gr_stamp(l->L, 0, text);
  l->L->top.p--;
  return root;
}

/*
** Scripts may refer to a chunk's long strings too. Each must stay a single object, so that the memory count does not
** change.
*/
static void gr_get_if_long(void *loader, TString **string) {
  TString *saved;
  if ((*string)->tt != LUA_VLNGSTR) return;
  saved = gr_get_string(loader);
  gr_require(loader, saved->tt == LUA_VLNGSTR && tsslen(saved) == tsslen(*string), "a chunk has the wrong strings");
  *string = saved;
}

static Proto *gr_get_chunk(Loader *l) {
  TString *text = gr_get_string(l), *name = gr_get_string(l);
  Proto *root = gr_compile_again(l, text, name);
  gr_visit_chunk(root, gr_get_if_long, l);
  return root;
}

/* Before format 3 each function from `load` named its chunk's text and name, and equal strings were one object. */
static Proto *gr_get_chunk_of_format_2(Loader *l) {
  TString *text = gr_get_string(l), *name = gr_get_string(l);
  lua_Integer key = (lua_Integer)(gr_mix((size_t)text) ^ (size_t)name);
  const TValue *known;
  TValue found;
  if (l->compiled == NULL) l->compiled = luaH_new(l->L);
  known = luaH_getint(l->compiled, key);
  if (!isempty(known) && ((Proto *)pvalue(known))->text == text) return pvalue(known);
  setpvalue(&found, gr_compile_again(l, text, name));
  luaH_setint(l->L, l->compiled, key, &found);
  return pvalue(&found);
}

static Proto *gr_get_prototype(Loader *l, int tag) {
  int place = tag == GR_FUNCTION ? (int)gr_get(l, (lua_Unsigned)l->chunk_count) : 0;
  Proto *p = place > 0             ? clLvalue(s2v(l->L->stack.p + place))->p
             : tag == GR_FUNCTION ? gr_get_chunk_of_format_2(l)
                                  : gco2p(gr_get_object(l, LUA_TPROTO, 0));
  int ordinal = (int)gr_get(l, INT_MAX);
  while (p->ordinal != ordinal) {
    int before = 0, after = p->sizep; /* it is inside the last child that does not come after it */
    while (before < after) {
      int middle = (before + after) / 2;
      if (p->p[middle]->ordinal > ordinal) after = middle;
      else before = middle + 1;
    }
    gr_require(l, before > 0, "it names a function that its chunk lacks");
    p = p->p[before - 1];
  }
  return p;
}

static TString *gr_get_text(Loader *l, int is_constant) {
  size_t length = gr_get(l, gr_bytes_left(l));
  const char *bytes = (const char *)gr_get_bytes(l, length);
  Count count;
  TString *constant;
  if (!is_constant) return luaS_newlstr(l->L, bytes, length);
  gr_require(l, length > LUAI_MAXSHORTLEN, "a constant is too short");
  count = gr_suspend_count(l->L);
  constant = luaS_newlstr(l->L, bytes, length);
  gr_restore_count(l->L, count);
  constant->marked |= GR_FROM_FILE;
  return constant;
}

static GCObject *gr_get_header(Loader *l, int tag) {
  lua_State *L = l->L;
  int has_serial = tag != GR_STRING && tag != GR_CONSTANT && tag != GR_CHUNK && tag != GR_UPVALUE;
  unsigned int serial = has_serial ? gr_get_serial(l) : 0;
  switch (tag) {
    case GR_STRING: case GR_CONSTANT: return obj2gco(gr_get_text(l, tag == GR_CONSTANT));
    case GR_CHUNK: return obj2gco(gr_get_chunk(l));
    case GR_TABLE: case GR_PROXY: {
      Table *table = luaH_new(L);
      const TString *name = tag == GR_PROXY ? gr_get_string(l) : NULL;
      table->serial = serial;
      while (name != NULL && gr_vm(L)->image->names[++table->proxy] != name)
        gr_require(l, table->proxy < GR_TEMPLATES_MAX - 1, "it names an unknown library");
      return obj2gco(table);
    }
    case GR_FUNCTION: case GR_LOADED_FUNCTION: {
      Proto *p = gr_get_prototype(l, tag);
      LClosure *function = luaF_newLclosure(L, p->sizeupvalues);
      function->p = p, function->serial = serial;
      return obj2gco(function);
    }
    case GR_CLOSURE: {
      lua_CFunction code = (lua_CFunction)gr_get_native(l, 0)->code;
      CClosure *closure;
      gr_require(l, gr_upvalues_of(code) > 0, "a plain function has upvalues");
      closure = luaF_newCclosure(L, gr_upvalues_of(code));
      closure->f = code, closure->serial = serial;
      return obj2gco(closure);
    }
    case GR_HANDLE: {
      Udata *handle = luaS_newudata(L, sizeof(lua_Unsigned), 1);
      handle->serial = serial;
      *(lua_Unsigned *)getudatamem(handle) = gr_get(l, ~(lua_Unsigned)0);
      return obj2gco(handle);
    }
    case GR_THREAD: {
      lua_State *th = lua_newthread(L);
      L->top.p--;
      th->serial = serial;
      return obj2gco(th);
    }
    default: {
      UpVal *upvalue = gco2upv(luaC_newobj(L, LUA_VUPVAL, sizeof(UpVal)));
      upvalue->v.p = &upvalue->u.value;
      setnilvalue(upvalue->v.p);
      return obj2gco(upvalue);
    }
  }
}

static GCObject *gr_get_tagged_object(Loader *l, int tag) {
  size_t number = l->objects.count;
  GCObject *object;
  if (tag == GR_MAIN) return obj2gco(l->L);
  if (tag == GR_SEEN) {
    number = gr_get(l, ~(lua_Unsigned)0); /* 0 is the registry, which no script may reach */
    gr_require(l, number > 0 && number < l->objects.count && l->objects.items[number] != NULL, "a reference leads nowhere");
    return l->objects.items[number];
  }
  gr_require(l, tag >= GR_STRING && tag != GR_DEAD_KEY, "a reference has the wrong type");
  gr_append(l->objects, NULL); /* it is numbered before the strings in its header */
  object = gr_get_header(l, tag);
  return l->objects.items[number] = object;
}

static void gr_get_value(Loader *l, TValue *value) {
  int tag = (int)gr_get(l, GR_TAG_MAX);
  switch (tag) {
    case GR_NIL: setnilvalue(value); return;
    case GR_FALSE: setbfvalue(value); return;
    case GR_TRUE: setbtvalue(value); return;
    case GR_NULL: setpvalue(value, NULL); return;
    case GR_INTEGER: setivalue(value, gr_get_signed(l)); return;
    case GR_FLOAT:
      setfltvalue(value, 0);
      memcpy(&fltvalue(value), gr_get_bytes(l, sizeof(lua_Number)), sizeof(lua_Number));
      return;
    case GR_NATIVE:
      setfvalue(value, (lua_CFunction)gr_get_native(l, 0)->code);
      gr_require(l, gr_upvalues_of(fvalue(value)) == 0, "a closure lacks its upvalues");
      return;
    default:
      setgcovalue(l->L, value, gr_get_tagged_object(l, tag));
      gr_require(l, ttype(value) < LUA_NUMTYPES, "a reference has the wrong type");
  }
}

/* Chains must end, and each live key must be on the chain of its main position, or inserting could run off them. */
static void gr_check_chains(Loader *l, Table *table) {
  size_t size = sizenode(table), *places, linked = 0;
  l->scratch.count = 0;
  gr_reserve(l->scratch, 2 * size);
  places = memset(l->scratch.items, 0, 2 * size * sizeof(size_t)); /* for each node: its list's head, its place in it */
  for (size_t i = 0; i < size; i++) {
    if (gnext(gnode(table, i)) == 0) continue;
    gr_require(l, !keyisnil(gnode(table, i) + gnext(gnode(table, i))), "a table links to a free node");
    gr_require(l, places[2 * (i + gnext(gnode(table, i))) + 1]++ == 0, "a table's chains join");
  }
  for (size_t head = 0; head < size; head++) {
    if (places[2 * head + 1] != 0) continue;
    for (size_t i = head, place = 0;; i += gnext(gnode(table, i))) {
      places[2 * i] = head, places[2 * i + 1] = place++, linked++;
      if (gnext(gnode(table, i)) == 0) break;
    }
  }
  gr_require(l, linked == size, "a table's chains loop");
  for (size_t i = 0; i < size; i++) {
    size_t main;
    if (isempty(gval(gnode(table, i)))) continue;
    main = (size_t)(mainpositionfromnode(table, gnode(table, i)) - table->node);
    gr_require(l, places[2 * main] == places[2 * i] && places[2 * main + 1] <= places[2 * i + 1], "a key is misplaced");
  }
}

static void gr_get_nodes(Loader *l, Table *table, lua_Integer size) {
  gr_require(l, (lua_Unsigned)size <= gr_bytes_left(l), "it ends too soon");
  setnodevector(l->L, table, (unsigned int)size);
  table->lastfree = table->node + gr_get(l, (lua_Unsigned)size);
  for (lua_Integer i = 0; i < size; i++) {
    Node *node = gnode(table, i);
    TValue key;
    lua_Integer next, whole;
    if (gr_bytes_left(l) > 0 && *l->at == GR_DEAD_KEY) l->at++, key = (TValue){.tt_ = LUA_TDEADKEY};
    else gr_get_value(l, &key);
    if (ttisnil(&key)) continue;
    gr_require(l, !iscollectable(&key) || gr_identity(NULL, &key) != 0, "a key has no serial");
    if (ttisfloat(&key))
      gr_require(l, !luai_numisnan(fltvalue(&key)) && !luaV_flttointeger(fltvalue(&key), &whole, F2Ieq), "a key is invalid");
    setnodekey(l->L, node, &key);
    gr_get_value(l, gval(node));
    gr_require(l, !keyisdead(node) || isempty(gval(node)), "a key is invalid");
    next = gr_get_signed(l);
    gr_require(l, next >= -i && next < size - i, "a table links outside itself");
    gnext(node) = (int)next;
  }
  gr_check_chains(l, table);
}

static void gr_get_table(Loader *l, Table *table) {
  unsigned int size, limit, flags;
  int node_bits;
  table->metatable = (Table *)gr_get_object(l, LUA_TTABLE, 1);
  if (table->proxy) return;
  flags = (unsigned int)gr_get(l, 0xff);
  size = (unsigned int)gr_get(l, gr_bytes_left(l) < INT_MAX ? gr_bytes_left(l) : INT_MAX);
  limit = (unsigned int)gr_get(l, size);
  gr_require(l, luaH_realasize(&(Table){.flags = flags, .alimit = limit}) == size, "a table's size is inconsistent");
  gr_require(l, size > 0 || !(flags & BITRAS), "a table's size is inconsistent");
  table->array = luaM_newvector(l->L, size, TValue);
  table->alimit = limit, table->flags = (lu_byte)flags;
  for (unsigned int i = 0; i < size; i++) gr_get_value(l, &table->array[i]);
  node_bits = (int)gr_get(l, 30);
  if (node_bits > 0) gr_get_nodes(l, table, (lua_Integer)1 << (node_bits - 1));
}

#include "load_thread.c"

static void gr_get_body(Loader *l, GCObject *object) {
  switch (object->tt) {
    case LUA_VTABLE: return gr_get_table(l, gco2t(object));
    case LUA_VTHREAD: return gr_get_thread(l, gco2th(object));
    case LUA_VUSERDATA: return gr_get_value(l, &gco2u(object)->uv[0].uv);
    case LUA_VUPVAL: {
      TValue value;
      gr_get_value(l, &value);
      if (!upisopen(gco2upv(object))) setobj(l->L, gco2upv(object)->v.p, &value);
      return;
    }
    case LUA_VLCL:
      for (int i = 0; i < gco2lcl(object)->nupvalues; i++)
        gco2lcl(object)->upvals[i] = gco2upv(gr_get_object(l, LUA_TUPVAL, 0));
      return;
    case LUA_VCCL:
      for (int i = 0; i < gco2ccl(object)->nupvalues; i++) gr_get_value(l, &gco2ccl(object)->upvalue[i]);
      return;
    default: return;
  }
}

/* What follows the objects, from format 3 on. */
static void gr_get_collector(Loader *l) {
  Vm *vm = gr_vm(l->L);
  l->used = gr_get(l, MAX_LMEM / 4), vm->live = gr_get(l, MAX_LMEM / 4), vm->least_live = gr_get(l, MAX_LMEM / 4);
  vm->has_no_garbage = (lu_byte)gr_get(l, 1);
  for (size_t i = 0; i < l->objects.count; i++)
    if (l->objects.items[i]->tt == LUA_VTHREAD) gr_get_thread_sizes(l, gco2th(l->objects.items[i]));
}

static void gr_get_heap(lua_State *L, void *loader) {
  Loader *l = loader;
  Table *registry, *strings;
  unsigned int serials = gr_get_serial(l);
  L->serial = gr_get_serial(l);
  registry = gco2t(gr_get_object(l, LUA_TTABLE, 0));
  strings = gco2t(gr_get_object(l, LUA_TTABLE, 0));
  for (unsigned int i = 0; l->roots != NULL && i < l->roots->alimit; i++) gr_get_value(l, &l->roots->array[i]);
  for (size_t i = 0; i < l->objects.count; i++) gr_get_body(l, l->objects.items[i]);
  if (l->at != l->end) gr_get_collector(l);
  gr_require(l, l->at == l->end, "it goes on past its end");
  gr_vm(L)->serials = serials; /* only now, since compiling can draw serials */
  gr_require(l, luaH_realasize(registry) >= LUA_RIDX_GLOBALS && ttistable(&registry->array[LUA_RIDX_GLOBALS - 1]) &&
                    ttisthread(&registry->array[0]) && registry->metatable == NULL, "it has no globals");
  sethvalue(L, &G(L)->l_registry, registry);
  G(L)->mt[LUA_TSTRING] = strings;
}

/* L is new and has only the main functions of the save's chunks. After a fault, which is returned, close it. */
static const char *gr_read_heap(Loader *l, const unsigned char *bytes, size_t size) {
  lua_State *L = l->L;
  int status;
  l->at = bytes, l->end = bytes + size, l->chunk_count = lua_gettop(L), l->fault = "it is too large";
  lua_gc(L, LUA_GCSTOP);
  lua_checkstack(L, 4);
  status = luaD_rawrunprotected(L, gr_get_heap, l);
  free(l->objects.items), free(l->scratch.items);
  if (status != LUA_OK) return l->fault;
  lua_gc(L, LUA_GCRESTART);
  return NULL;
}

const char *gr_load_heap(lua_State *L, const unsigned char *bytes, size_t size) {
  Loader l = {.L = L};
  if (gr_read_heap(&l, bytes, size) != NULL) return l.fault;
  gr_settle(L);
  if (l.used != 0) gr_vm(L)->surplus += l.used - gr_vm(L)->used, gr_vm(L)->used = l.used;
  else gr_collect_all(L, 0), gr_settle(L);
  return NULL;
}

/* The same for what gr_copy wrote. It pushes the list of the copy's roots. */
const char *gr_load_copy(lua_State *L, const unsigned char *bytes, size_t size, int root_count) {
  Loader l = {.L = L};
  lua_gc(L, LUA_GCSTOP);
  l.roots = gr_table(L, (unsigned int)root_count, 0);
  if (gr_read_heap(&l, bytes, size) != NULL) return l.fault;
  lua_settop(L, 0);
  sethvalue2s(L, L->top.p++, l.roots);
  gr_touch(L);
  gr_collect_young(L);
  gr_open_nursery(L);
  return NULL;
}
