/*
** What src/snapshot.rs must know to copy a state byte for byte: every block of its memory, and every field that may
** point into one of those blocks.
*/

typedef struct Survey {
  void *context;
  void (*block)(void *context, const void *start, size_t size);
  /* `field` points into the block that contains `inside`, or just past it. */
  void (*pointer)(void *context, const void *field, const void *inside);
} Survey;

#define gr_survey_pointer(s, field) (s)->pointer((s)->context, &(field), (field))

static void gr_survey_block(const Survey *s, const void *start, size_t size) {
  if (size > 0) s->block(s->context, start, size);
}

static void gr_survey_value(const Survey *s, const TValue *value) {
  if (iscollectable(value)) gr_survey_pointer(s, val_(value).gc);
}

static void gr_survey_table(const Survey *s, Table *table) {
  gr_survey_block(s, table, sizeof(Table));
  gr_survey_block(s, table->array, luaH_realasize(table) * sizeof(TValue));
  gr_survey_block(s, table->node, allocsizenode(table) * sizeof(Node));
  gr_survey_pointer(s, table->metatable), gr_survey_pointer(s, table->array), gr_survey_pointer(s, table->node);
  s->pointer(s->context, &table->lastfree, table->node);
  for (unsigned int i = 0; i < luaH_realasize(table); i++) gr_survey_value(s, &table->array[i]);
  for (Node *node = table->node; node < table->node + allocsizenode(table); node++) {
    gr_survey_value(s, gval(node));
    if (keyiscollectable(node)) gr_survey_pointer(s, gckey(node));
  }
}

/* All but the block that contains the thread itself. */
static void gr_survey_thread(const Survey *s, lua_State *th) {
  gr_survey_block(s, th->stack.p, (size_t)(stacksize(th) + EXTRA_STACK) * sizeof(StackValue));
  gr_survey_pointer(s, th->l_G), gr_survey_pointer(s, th->ci), gr_survey_pointer(s, th->openupval);
  gr_survey_pointer(s, th->twups), gr_survey_pointer(s, th->stack.p), gr_survey_pointer(s, th->stack_last.p);
  gr_survey_pointer(s, th->tbclist.p);
  s->pointer(s->context, &th->top.p, th->stack.p);
  for (StkId slot = th->stack.p; slot < th->top.p; slot++) gr_survey_value(s, s2v(slot));
  for (CallInfo *ci = &th->base_ci; ci != NULL; ci = ci->next) {
    if (ci != &th->base_ci) gr_survey_block(s, ci, sizeof(CallInfo));
    gr_survey_pointer(s, ci->previous), gr_survey_pointer(s, ci->next);
  }
  for (CallInfo *ci = th->ci; ci != NULL; ci = ci->previous)
    gr_survey_pointer(s, ci->func.p), s->pointer(s->context, &ci->top.p, th->stack.p);
}

/* Gives 0 for compiled code, which is not copied. */
static int gr_survey_object(const Survey *s, GCObject *object) {
  gr_survey_pointer(s, object->next);
  switch (object->tt) {
    case LUA_VTABLE: gr_survey_table(s, gco2t(object)); break;
    case LUA_VSHRSTR: gr_survey_pointer(s, gco2ts(object)->u.hnext); /* falls through */
    case LUA_VLNGSTR: gr_survey_block(s, object, sizelstring(tsslen(gco2ts(object)))); break;
    case LUA_VLCL:
      gr_survey_block(s, object, sizeLclosure(gco2lcl(object)->nupvalues));
      for (int i = 0; i < gco2lcl(object)->nupvalues; i++) gr_survey_pointer(s, gco2lcl(object)->upvals[i]);
      break;
    case LUA_VCCL:
      gr_survey_block(s, object, sizeCclosure(gco2ccl(object)->nupvalues));
      for (int i = 0; i < gco2ccl(object)->nupvalues; i++) gr_survey_value(s, &gco2ccl(object)->upvalue[i]);
      break;
    case LUA_VUPVAL: {
      UpVal *upvalue = gco2upv(object);
      gr_survey_block(s, object, sizeof(UpVal));
      gr_survey_pointer(s, upvalue->v.p);
      if (upisopen(upvalue)) gr_survey_pointer(s, upvalue->u.open.next), gr_survey_pointer(s, upvalue->u.open.previous);
      else gr_survey_value(s, &upvalue->u.value);
      break;
    }
    case LUA_VUSERDATA:
      gr_survey_block(s, object, sizeudata(gco2u(object)->nuvalue, gco2u(object)->len));
      gr_survey_pointer(s, gco2u(object)->metatable);
      for (int i = 0; i < gco2u(object)->nuvalue; i++) gr_survey_value(s, &gco2u(object)->uv[i].uv);
      break;
    case LUA_VTHREAD: {
      lua_State *th = gco2th(object);
      gr_survey_block(s, fromstate(th), th == G(th)->mainthread ? sizeof(LG) : sizeof(LX));
      if (th->stack.p == NULL) return 0;
      gr_survey_thread(s, th);
      break;
    }
    default: return 0;
  }
  return 1;
}

/*
** L is the main thread of a settled state, so the collector's lists of gray objects are empty. Gives 0 if the state
** cannot be copied.
*/
int gr_survey(lua_State *L, const Survey *s) {
  global_State *g = G(L);
  if (g->gray != NULL) return 0;
  gr_survey_block(s, g->strt.hash, (size_t)g->strt.size * sizeof(TString *));
  gr_survey_pointer(s, g->strt.hash), gr_survey_pointer(s, g->allgc), gr_survey_pointer(s, g->fixedgc);
  gr_survey_pointer(s, g->survival), gr_survey_pointer(s, g->twups), gr_survey_pointer(s, g->mainthread);
  gr_survey_pointer(s, g->memerrmsg), gr_survey_value(s, &g->l_registry);
  for (int i = 0; i < g->strt.size; i++) gr_survey_pointer(s, g->strt.hash[i]);
  for (int i = 0; i < LUA_NUMTYPES; i++) gr_survey_pointer(s, g->mt[i]);
  for (int i = 0; i < STRCACHE_N; i++) gr_survey_pointer(s, g->strcache[i][0]);
  for (GCObject *object = g->fixedgc; object != NULL; object = object->next) gr_survey_object(s, object);
  for (GCObject *object = g->allgc; object != NULL; object = object->next)
    if (!gr_survey_object(s, object)) return 0;
  return 1;
}
