/* Writes a state's heap as heap.h describes. */

typedef struct Saver {
  lua_State *L;
  GR_LIST_OF(unsigned char) bytes;
  GR_LIST_OF(lua_Unsigned) chunks;
  ObjectSet seen;
  int is_copy; /* for gr_copy */
} Saver;

static inline void gr_put(Saver *s, lua_Unsigned number) {
  gr_reserve(s->bytes, 10);
  for (; number >= 0x80; number >>= 7) s->bytes.items[s->bytes.count++] = (unsigned char)(number | 0x80);
  s->bytes.items[s->bytes.count++] = (unsigned char)number;
}

static inline void gr_put_signed(Saver *s, lua_Integer number) {
  gr_put(s, (lua_Unsigned)number << 1 ^ (lua_Unsigned)(number >> 63));
}

static inline void gr_put_bytes(Saver *s, const void *bytes, size_t count) {
  gr_reserve(s->bytes, count + 1);
  memcpy(s->bytes.items + s->bytes.count, bytes, count);
  s->bytes.count += count;
}

static void gr_put_native(Saver *s, void (*code)(void)) {
  unsigned int id = code != NULL ? gr_native_of(code)->id : 0;
  gr_put_bytes(s, &id, sizeof id);
}

static void gr_put_object(Saver *s, GCObject *object);

static void gr_put_if_long(void *saver, TString **string) {
  if ((*string)->tt == LUA_VLNGSTR) gr_put_object(saver, obj2gco(*string));
}

static void gr_put_function(Saver *s, const LClosure *function) {
  const Proto *p = function->p;
  gr_put(s, p->text != NULL ? GR_LOADED_FUNCTION : GR_FUNCTION), gr_put(s, function->serial);
  if (p->text != NULL) {
    gr_put_object(s, obj2gco(p->root));
  } else {
    size_t place = 0;
    while (place < s->chunks.count && s->chunks.items[place] != p->chunk) place++;
    if (place == s->chunks.count) gr_append(s->chunks, p->chunk);
    gr_put(s, 1 + place);
  }
  gr_put(s, (lua_Unsigned)p->ordinal);
}

static void gr_put_object(Saver *s, GCObject *object) {
  size_t number;
  if (object == NULL) return gr_put(s, GR_NIL);
  if (object == obj2gco(G(s->L)->mainthread)) return gr_put(s, GR_MAIN);
  /* A library function's buffer, on the stack of a coroutine that died in it. */
  if (object->tt == LUA_VUSERDATA && gco2u(object)->nuvalue == 0) return gr_put(s, GR_NIL);
  if (!gr_add_object(&s->seen, object, &number)) return gr_put(s, GR_SEEN), gr_put(s, number);
  switch (object->tt) {
    case LUA_VSHRSTR: case LUA_VLNGSTR:
      gr_put(s, gr_is_long_constant(object) ? GR_CONSTANT : GR_STRING), gr_put(s, tsslen(gco2ts(object)));
      return gr_put_bytes(s, getstr(gco2ts(object)), tsslen(gco2ts(object)));
    case LUA_VTABLE:
      gr_put(s, gco2t(object)->proxy ? GR_PROXY : GR_TABLE), gr_put(s, gco2t(object)->serial);
      if (gco2t(object)->proxy) gr_put_object(s, obj2gco(gr_vm(s->L)->image->names[gco2t(object)->proxy]));
      return;
    case LUA_VLCL: return gr_put_function(s, gco2lcl(object));
    case LUA_VPROTO:
      gr_put(s, GR_CHUNK);
      gr_put_object(s, obj2gco(gco2p(object)->text)), gr_put_object(s, obj2gco(gco2p(object)->source));
      return gr_visit_chunk(gco2p(object), gr_put_if_long, s);
    case LUA_VCCL:
      gr_put(s, GR_CLOSURE), gr_put(s, gco2ccl(object)->serial);
      return gr_put_native(s, (void (*)(void))gco2ccl(object)->f);
    case LUA_VUSERDATA:
      gr_put(s, GR_HANDLE), gr_put(s, gco2u(object)->serial);
      return gr_put(s, *(lua_Unsigned *)getudatamem(gco2u(object)));
    case LUA_VTHREAD: return gr_put(s, GR_THREAD), gr_put(s, gco2th(object)->serial);
    default: return gr_put(s, GR_UPVALUE);
  }
}

static void gr_put_value(Saver *s, const TValue *value) {
  switch (ttypetag(value)) {
    case LUA_VFALSE: return gr_put(s, GR_FALSE);
    case LUA_VTRUE: return gr_put(s, GR_TRUE);
    case LUA_VNUMINT: return gr_put(s, GR_INTEGER), gr_put_signed(s, ivalue(value));
    case LUA_VNUMFLT:
      return gr_put(s, GR_FLOAT), gr_put_bytes(s, &(lua_Number){gr_canonical(fltvalue(value))}, sizeof(lua_Number));
    case LUA_VLIGHTUSERDATA: return gr_put(s, GR_NULL);
    case LUA_TDEADKEY: return gr_put(s, GR_DEAD_KEY);
    case LUA_VLCF: return gr_put(s, GR_NATIVE), gr_put_native(s, (void (*)(void))fvalue(value));
    default: return gr_put_object(s, iscollectable(value) ? gcvalue(value) : NULL);
  }
}

static void gr_put_table(Saver *s, Table *table) {
  unsigned int size = luaH_realasize(table);
  gr_put_object(s, (GCObject *)table->metatable);
  if (table->proxy) return;
  gr_put(s, table->flags), gr_put(s, size), gr_put(s, table->alimit);
  for (unsigned int i = 0; i < size; i++) gr_put_value(s, &table->array[i]);
  gr_put(s, isdummy(table) ? 0 : 1 + table->lsizenode);
  if (isdummy(table)) return;
  gr_put(s, (lua_Unsigned)(table->lastfree - table->node));
  for (Node *node = table->node; node < gnodelast(table); node++) {
    TValue key;
    getnodekey(s->L, &key, node);
    gr_put_value(s, &key);
    if (!keyisnil(node)) gr_put_value(s, gval(node)), gr_put_signed(s, gnext(node));
  }
}

static void gr_put_frame(Saver *s, lua_State *th, CallInfo *ci) {
  int goes_on = th->status == LUA_YIELD;
  gr_put(s, (lua_Unsigned)(ci->func.p - th->stack.p));
  gr_put(s, ci->callstatus & GR_FRAME_FLAGS);
  if (isLua(ci)) {
    const Proto *p = ci_func(ci)->p;
    gr_put(s, (lua_Unsigned)(ci->u.l.savedpc - p->code));
    if (!goes_on) return;
    if (p->is_vararg && gr_has_begun(th, ci)) gr_put(s, (lua_Unsigned)ci->u.l.nextraargs);
    if (GET_OPCODE(ci->u.l.savedpc[-1]) == OP_RETURN) gr_put(s, ci != th->ci ? (lua_Unsigned)ci->u2.nres : 0);
  } else if (goes_on) {
    gr_put_native(s, (void (*)(void))ci->u.c.k);
    if (ci->u.c.k == gr_forward) gr_put(s, (lua_Unsigned)ci->u.c.ctx);
    if (ci->callstatus & CIST_YPCALL) {
      gr_put(s, (lua_Unsigned)ci->u2.funcidx / sizeof(StackValue));
      gr_put(s, (lua_Unsigned)ci->u.c.old_errfunc / sizeof(StackValue));
    }
  }
}

/* Frames run from the outermost, variables to close and open upvalues from the innermost, and 0 ends each list. */
static void gr_put_thread(Saver *s, lua_State *th) {
  if (!s->is_copy) gr_clear_stale_slots(th);
  if (s->is_copy && th->status == LUA_OK && th->ci != &th->base_ci) {
    /* A running thread becomes one that has ended: a stack of one slot, no message handler and three empty lists. */
    return gr_put(s, th->task), gr_put(s, LUA_OK), gr_put(s, 1), gr_put_bytes(s, "\0\0\0", 4);
  }
  gr_put(s, th->task), gr_put(s, th->status), gr_put(s, (lua_Unsigned)(th->top.p - th->stack.p));
  for (StkId slot = th->stack.p + 1; slot < th->top.p; slot++) gr_put_value(s, s2v(slot));
  gr_put(s, th->status == LUA_YIELD ? (lua_Unsigned)th->errfunc / sizeof(StackValue) : 0);
  for (CallInfo *ci = &th->base_ci; ci != th->ci;) gr_put_frame(s, th, ci = ci->next);
  gr_put(s, 0);
  for (StkId slot = th->tbclist.p; slot > th->stack.p; slot = gr_next_to_close(th, slot))
    gr_put(s, (lua_Unsigned)(slot - th->stack.p));
  gr_put(s, 0);
  for (UpVal *upvalue = th->openupval; upvalue != NULL; upvalue = upvalue->u.open.next)
    gr_put(s, (lua_Unsigned)(uplevel(upvalue) - th->stack.p)), gr_put_object(s, obj2gco(upvalue));
  gr_put(s, 0);
}

/* An upvalue is written as closed, and its thread reopens it: whether an unreachable thread has been collected yet
** then makes no difference. */
static void gr_put_body(Saver *s, GCObject *object) {
  switch (object->tt) {
    case LUA_VTABLE: return gr_put_table(s, gco2t(object));
    case LUA_VTHREAD: return gr_put_thread(s, gco2th(object));
    case LUA_VUPVAL: return gr_put_value(s, gco2upv(object)->v.p);
    case LUA_VUSERDATA: return gr_put_value(s, &gco2u(object)->uv[0].uv);
    case LUA_VLCL:
      for (int i = 0; i < gco2lcl(object)->nupvalues; i++) gr_put_object(s, obj2gco(gco2lcl(object)->upvals[i]));
      return;
    case LUA_VCCL:
      for (int i = 0; i < gco2ccl(object)->nupvalues; i++) gr_put_value(s, &gco2ccl(object)->upvalue[i]);
      return;
    default: return;
  }
}

static void gr_put_collector(Saver *s) {
  const Vm *vm = gr_vm(s->L);
  gr_put(s, vm->used), gr_put(s, vm->live), gr_put(s, vm->least_live), gr_put(s, vm->has_no_garbage);
  for (size_t i = 0; i < s->seen.objects.count; i++) {
    lua_State *th = s->seen.objects.items[i]->tt == LUA_VTHREAD ? gco2th(s->seen.objects.items[i]) : NULL;
    size_t spare_frames = 0;
    if (th == NULL) continue;
    for (CallInfo *ci = th->ci->next; ci != NULL; ci = ci->next) spare_frames++;
    gr_put(s, (lua_Unsigned)stacksize(th)), gr_put(s, spare_frames);
  }
}

typedef void (*gr_Receiver)(void *context, const unsigned char *bytes, size_t size, const lua_Unsigned *chunks, size_t count);

static void gr_put_heap(Saver *s, const TValue *roots, size_t count, gr_Receiver receive, void *context) {
  global_State *g = G(s->L);
  gr_reserve(s->bytes, 2048);
  gr_reserve(s->chunks, 1);
  gr_put(s, gr_vm(s->L)->serials), gr_put(s, g->mainthread->serial);
  gr_put_value(s, &g->l_registry);
  gr_put_object(s, obj2gco(g->mt[LUA_TSTRING]));
  for (size_t i = 0; i < count; i++) gr_put_value(s, &roots[i]);
  for (size_t i = 0; i < s->seen.objects.count; i++) gr_put_body(s, s->seen.objects.items[i]);
  if (!s->is_copy) gr_put_collector(s);
  receive(context, s->bytes.items, s->bytes.count, s->chunks.items, s->chunks.count);
  free(s->bytes.items), free(s->chunks.items), gr_free_set(&s->seen);
}

/* No Lua code may be running. */
void gr_save(lua_State *L, gr_Receiver receive, void *context) { gr_put_heap(&(Saver){.L = L}, NULL, 0, receive, context); }

/* For a debugger: writes a state in which code is running, with more roots, and changes nothing in it. */
void gr_copy(lua_State *L, const TValue *roots, size_t count, gr_Receiver receive, void *context) {
  gr_put_heap(&(Saver){.L = L, .is_copy = 1}, roots, count, receive, context);
}
