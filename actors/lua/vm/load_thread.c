/* The part of load.c that builds a thread: its stack, frames, variables to close and open upvalues. */

#define gr_get_slot(l, th) ((th)->stack.p + gr_get(l, (lua_Unsigned)((th)->top.p - (th)->stack.p - 1)))

static void gr_grow_stack(Loader *l, lua_State *th, ptrdiff_t slots) {
  if (slots > stacksize(th))
    gr_require(l, slots < INT_MAX / 2 && luaD_reallocstack(th, (int)slots, 0), "a stack is too large");
}

/* Checks that `caller` could have called a function at `start`, and gives the number of results that it wants. */
static int gr_results_wanted(Loader *l, lua_State *th, CallInfo *caller, StkId start, int is_fresh, int is_lua) {
  Instruction i;
  StkId a;
  int fits;
  if (!isLua(caller)) {
    gr_require(l, is_fresh == is_lua && start > caller->func.p, "a frame does not fit its caller");
    if (caller == &th->base_ci) gr_require(l, start == th->stack.p + 1, "a frame does not fit its caller");
    else gr_require(l, caller->u.c.k == pairscont || (caller->callstatus & CIST_YPCALL), "a frame does not fit its caller");
    if (getcistrecst(caller) != LUA_OK) return 0; /* pcall is closing variables after an error */
    if (caller->callstatus & CIST_YPCALL)
      gr_require(l, start == restorestack(th, caller->u2.funcidx), "a frame does not fit its caller");
    return caller->u.c.k == pairscont ? 3 : LUA_MULTRET;
  }
  i = caller->u.l.savedpc[-1];
  a = caller->func.p + 1 + GETARG_A(i);
  fits = is_fresh == is_lua;
#define GR_WANTS(condition, results) return gr_require(l, condition, "a frame does not fit its caller"), (results)
  switch (GET_OPCODE(i)) {
    case OP_CALL: GR_WANTS(!is_fresh && start == a, GETARG_C(i) - 1);
    case OP_TAILCALL: GR_WANTS(!is_lua && !is_fresh && start == a, LUA_MULTRET);
    case OP_TFORCALL: GR_WANTS(fits && start == a + 4, GETARG_C(i));
    case OP_CONCAT: GR_WANTS(fits && start >= a + 2 && start <= a + GETARG_B(i), 1);
    case OP_CLOSE: GR_WANTS(fits && start >= a, 0);
    case OP_RETURN: GR_WANTS(fits && start >= caller->top.p && start >= a + caller->u2.nres, 0);
    case OP_SETTABUP: case OP_SETTABLE: case OP_SETI: case OP_SETFIELD: GR_WANTS(fits && start >= caller->top.p, 0);
    case OP_GETTABUP: case OP_GETTABLE: case OP_GETI: case OP_GETFIELD: case OP_SELF: case OP_MMBIN: case OP_MMBINI:
    case OP_MMBINK: case OP_UNM: case OP_BNOT: case OP_LEN: case OP_EQ: case OP_LT: case OP_LE: case OP_LTI: case OP_LEI:
    case OP_GTI: case OP_GEI:
      GR_WANTS(fits && start >= caller->top.p, 1);
    default: GR_WANTS(0, 0);
  }
#undef GR_WANTS
}

/* The innermost frame of a paused thread must be at a place where gr_step is. */
static void gr_check_pause(Loader *l, lua_State *th, CallInfo *ci) {
  const Proto *p = ci_func(ci)->p;
  int pc = pcRel(ci->u.l.savedpc, p);
  Instruction next = p->code[pc];
  OpCode op = GET_OPCODE(next);
  ptrdiff_t live = th->top.p - (ci->func.p + 1);
  gr_require(l, op != OP_EXTRAARG && !testMMMode(op), "a thread is paused inside an instruction");
  if (pc == 0) gr_require(l, live >= p->numparams, "a paused thread lacks values");
  else if (isIT(next)) gr_require(l, live >= GETARG_A(next) + (op != OP_RETURN), "a paused thread lacks values");
}

static void gr_get_c_frame(Loader *l, lua_State *th, CallInfo *ci) {
  const TValue *function = s2v(ci->func.p);
  lua_CFunction code = ttislcf(function) ? fvalue(function) : clCvalue(function)->f;
  const Native *continuation = gr_get_native(l, 1);
  lua_KFunction k = ci->u.c.k = continuation ? (lua_KFunction)continuation->code : NULL;
  int protects = k == finishpcall || k == gr_host_called;
  gr_require(l, protects == !!(ci->callstatus & CIST_YPCALL), "a frame has the wrong continuation");
  gr_require(l, protects || getcistrecst(ci) == LUA_OK, "a frame has the wrong continuation");
  gr_require(l, getcistrecst(ci) != LUA_YIELD && getcistrecst(ci) <= LUA_ERRERR, "a frame has an unknown status");
  if (k == gr_forward) ci->u.c.ctx = (lua_KContext)gr_get(l, 1);
  else if (k == finishpcall) ci->u.c.ctx = code == luaB_xpcall ? 2 : 0;
  else ci->u.c.ctx = gr_native_of((void (*)(void))code)->host_index;
  if (k == gr_host_resumed || k == gr_host_called) gr_require(l, ci->u.c.ctx >= 0, "a frame has the wrong continuation");
  if (protects) {
    StkId called = gr_get_slot(l, th);
    gr_require(l, called > ci->func.p + (k == finishpcall ? ci->u.c.ctx : 0), "a protected call is outside its frame");
    ci->u2.funcidx = (int)savestack(th, called);
    ci->u.c.old_errfunc = savestack(th, gr_get_slot(l, th));
    gr_require(l, restorestack(th, ci->u.c.old_errfunc) < ci->func.p, "a message handler is outside its frame");
  }
}

/* Reads the frame whose function is at `slot`. */
static void gr_get_frame(Loader *l, lua_State *th, StkId slot) {
  CallInfo *caller = th->ci, *ci = luaE_extendCI(th, 0);
  ptrdiff_t place = slot - th->stack.p;
  int has_begun = 1;
  gr_require(l, ci != NULL && slot > caller->func.p && ttisfunction(s2v(slot)), "a frame has no function");
  memset(&ci->u, 0, sizeof ci->u);
  ci->func.p = slot, ci->top.p = th->top.p, ci->nresults = LUA_MULTRET, ci->u2.nres = 0;
  ci->callstatus = (unsigned short)(gr_get(l, GR_FRAME_FLAGS) & GR_FRAME_FLAGS);
  th->ci = ci;
  gr_require(l, isLua(ci) == ttisLclosure(s2v(slot)), "a frame has the wrong kind of function");
  if (isLua(ci)) {
    const Proto *p = ci_func(ci)->p;
    size_t pc = gr_get(l, (lua_Unsigned)p->sizecode);
    gr_require(l, !(ci->callstatus & CIST_YPCALL), "a frame has the wrong continuation");
    gr_grow_stack(l, th, place + 1 + p->maxstacksize);
    ci->top.p = ci->func.p + 1 + p->maxstacksize;
    ci->u.l.savedpc = p->code + pc;
    if (th->status != LUA_YIELD) return;
    gr_require(l, pc > 0, "a frame has not begun");
    has_begun = pc > 1;
    if (p->is_vararg && has_begun) {
      ci->u.l.nextraargs = (int)gr_get(l, (lua_Unsigned)place);
      gr_require(l, ci->u.l.nextraargs + p->numparams + 1 < place, "a frame has too many arguments");
    }
    if (GET_OPCODE(p->code[pc - 1]) == OP_RETURN) ci->u2.nres = (int)gr_get(l, LUAI_MAXSTACK);
  } else if (th->status == LUA_YIELD) {
    gr_get_c_frame(l, th, ci);
  } else {
    return;
  }
  ci->nresults = (short)gr_results_wanted(l, th, caller, gr_frame_start(ci, has_begun), !!(ci->callstatus & CIST_FRESH), isLua(ci));
}

/* A frame closes its variables on return only if it was compiled to. Slots come from the innermost. */
static void gr_check_closable(Loader *l, lua_State *th, CallInfo **owner, StkId slot) {
  const Proto *p;
  while ((*owner)->func.p >= slot) *owner = (*owner)->previous;
  if (th->status != LUA_YIELD) return gr_require(l, errorstatus(th->status), "a new thread has variables");
  if (!isLua(*owner)) return gr_require(l, getcistrecst(*owner) != LUA_OK, "a variable is in no function");
  p = ci_func(*owner)->p;
  gr_require(l, GET_OPCODE(p->code[p->sizecode - 1]) == OP_RETURN && TESTARG_k(p->code[p->sizecode - 1]) &&
                    slot < (*owner)->top.p, "a variable is in a function that never closes it");
}

static void gr_get_variables_to_close(Loader *l, lua_State *th) {
  CallInfo *owner = th->ci;
  l->scratch.count = 0;
  for (StkId slot, above = th->top.p; (slot = gr_get_slot(l, th)) != th->stack.p; above = slot) {
    gr_require(l, slot < above, "variables are out of order");
    gr_check_closable(l, th, &owner, slot);
    gr_append(l->scratch, (size_t)(slot - th->stack.p));
  }
  while (l->scratch.count > 0) {
    StkId slot = th->stack.p + l->scratch.items[--l->scratch.count];
    while ((size_t)(slot - th->tbclist.p) > USHRT_MAX) (th->tbclist.p += USHRT_MAX)->tbclist.delta = 0;
    slot->tbclist.delta = (unsigned short)(slot - th->tbclist.p);
    th->tbclist.p = slot;
  }
}

static void gr_get_open_upvalues(Loader *l, lua_State *th) {
  CallInfo *owner = th->ci;
  UpVal **link = &th->openupval;
  for (StkId slot, above = th->top.p; (slot = gr_get_slot(l, th)) != th->stack.p; above = slot) {
    UpVal *upvalue = gco2upv(gr_get_object(l, LUA_TUPVAL, 0));
    gr_require(l, slot < above && !upisopen(upvalue), "variables are out of order");
    gr_check_closable(l, th, &owner, slot);
    upvalue->v.p = s2v(slot);
    upvalue->u.open.next = NULL, upvalue->u.open.previous = link;
    *link = upvalue;
    link = &upvalue->u.open.next;
  }
  if (th->openupval != NULL) th->twups = G(th)->twups, G(th)->twups = th;
}

static void gr_get_thread(Loader *l, lua_State *th) {
  ptrdiff_t top;
  th->task = (lu_byte)gr_get(l, 1);
  th->status = (lu_byte)gr_get(l, LUA_ERRERR);
  top = (ptrdiff_t)gr_get(l, gr_bytes_left(l));
  gr_require(l, top >= 1 + errorstatus(th->status), "a stack is empty");
  gr_grow_stack(l, th, top + LUA_MINSTACK);
  th->top.p = th->stack.p + top;
  if (th->base_ci.top.p < th->top.p) th->base_ci.top.p = th->top.p;
  for (StkId slot = th->stack.p + 1; slot < th->top.p; slot++) gr_get_value(l, s2v(slot));
  th->errfunc = savestack(th, gr_get_slot(l, th));
  for (StkId slot; (slot = gr_get_slot(l, th)) != th->stack.p;) gr_get_frame(l, th, slot);
  if (th->status == LUA_YIELD) {
    lua_KFunction k = isLua(th->ci) ? NULL : th->ci->u.c.k;
    gr_require(l, th->ci != &th->base_ci && (k == NULL || k == gr_forward || k == gr_host_resumed), "a thread is not suspended");
    if (isLua(th->ci)) gr_check_pause(l, th, th->ci);
  } else {
    gr_require(l, th->status != LUA_OK || (th->ci == &th->base_ci && th->errfunc == 0), "a thread is running");
  }
  gr_reset_frame_tops(th);
  gr_get_variables_to_close(l, th);
  gr_get_open_upvalues(l, th);
}

/* The size of its stack and the number of its spare frames, which count as memory. */
static void gr_get_thread_sizes(Loader *l, lua_State *th) {
  int size = (int)gr_get(l, (lua_Unsigned)stacksize(th) + 2 * LUAI_MAXSTACK);
  /* The error of a thread that died may lie in the extra slots past its stack. */
  int overhang = errorstatus(th->status) ? EXTRA_STACK : 0;
  gr_require(l, th->top.p - th->stack.p <= size + overhang, "a stack is too small");
  for (CallInfo *ci = th->ci; ci != NULL; ci = ci->previous)
    gr_require(l, ci->top.p - th->stack.p <= size + overhang, "a stack is too small");
  gr_require(l, size > LUA_MINSTACK && (size == stacksize(th) || luaD_reallocstack(th, size, 0)), "a stack is too small");
  for (lua_Unsigned spare = gr_get(l, 2 * LUAI_MAXSTACK); spare > 0; spare--) luaE_extendCI(th, 1);
}
