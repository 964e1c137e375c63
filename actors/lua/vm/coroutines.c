/*
** The coroutine library, for scripts whose coroutines run inside tasks.
**
** A wait or a pause inside a script's coroutine yields every coroutine from there out to the task, and resuming the
** task resumes them all. Meanwhile they are parked: to scripts they look "normal", as a task's own thread always does.
*/

static int gr_forward(lua_State *L, int status, lua_KContext wraps);

static int gr_is_parked(lua_State *co) {
  CallInfo *ci = co->ci;
  return co->status == LUA_YIELD && (isLua(ci) || ci->u.c.k == gr_host_resumed || ci->u.c.k == gr_forward);
}

/* The coroutine that a parked thread was resuming, if any. */
lua_State *gr_inner_thread(lua_State *co) {
  CallInfo *ci = co->ci;
  if (co->status != LUA_YIELD || isLua(ci) || ci->u.c.k != gr_forward) return NULL;
  return ci->func.p + 1 < co->top.p && ttisthread(s2v(ci->func.p + 1)) ? thvalue(s2v(ci->func.p + 1)) : NULL;
}

static int gr_status(lua_State *L, lua_State *co) {
  if (co != L && (co->task || co == G(L)->mainthread || gr_is_parked(co))) return COS_NORM;
  return auxstatus(L, co);
}

/* Ends resume or a wrapped call with the error at the top. */
static int gr_resume_failed(lua_State *L, int wraps, int status) {
  if (!wraps) {
    lua_pushboolean(L, 0);
    lua_insert(L, -2);
    return 2;
  }
  if (status != LUA_ERRMEM && lua_type(L, -1) == LUA_TSTRING) {
    luaL_where(L, 1);
    lua_insert(L, -2);
    lua_concat(L, 2);
  }
  return lua_error(L);
}

static int gr_refuse(lua_State *L, int wraps, const char *why) {
  lua_pushstring(L, why);
  return gr_resume_failed(L, wraps, LUA_ERRRUN);
}

/* Closes `co` with waiting and pausing off. On an error, the error is left on `co`. */
static int gr_close_coroutine(lua_State *L, lua_State *co) {
  Vm *vm = gr_vm(L);
  lu_byte can_wait = vm->can_wait, can_pause = vm->can_pause;
  int status;
  vm->can_wait = vm->can_pause = 0;
  gr_touch(co);
  co->hookmask = gr_hook;
  status = lua_closethread(co, L);
  vm->can_wait = can_wait, vm->can_pause = can_pause;
  return status;
}

/* Resumes the coroutine at index 1 with the values above it. */
static int gr_drive(lua_State *L, int wraps) {
  Vm *vm = gr_vm(L);
  lua_State *co = lua_tothread(L, 1);
  lu_byte can_wait = vm->can_wait, can_pause = vm->can_pause;
  int arguments = lua_gettop(L) - 1, results, status;
  /* lua_resume's own refusals allocate outside any handler, so it must never get to them. */
  if (getCcalls(L) >= LUAI_MAXCCALLS - 1) return gr_refuse(L, wraps, "C stack overflow");
  if (!lua_checkstack(co, arguments)) return gr_refuse(L, wraps, "too many arguments to resume");
  gr_touch(co);
  lua_xmove(L, co, arguments);
  if (!yieldable(L)) vm->can_wait = vm->can_pause = 0;
  gr_charge(4);
  co->hookmask = gr_hook;
  status = lua_resume(co, L, arguments, &results);
  vm->can_wait = can_wait, vm->can_pause = can_pause;
  if (vm->suspended) return lua_yieldk(L, 0, wraps, gr_forward);
  if (errorstatus(status)) {
    if (wraps || vm->ending == GR_ABANDONED) status = gr_close_coroutine(L, co);
    gr_keep_ending(L);
    lua_xmove(co, L, 1);
    return gr_resume_failed(L, wraps, status);
  }
  if (!lua_checkstack(L, results + 1)) {
    lua_pop(co, results);
    return gr_refuse(L, wraps, "too many results to resume");
  }
  if (!wraps) lua_pushboolean(L, 1);
  lua_xmove(co, L, results);
  return results + !wraps;
}

static int gr_forward(lua_State *L, int status, lua_KContext wraps) {
  (void)status;
  return gr_is_parked(getco(L)) ? gr_drive(L, wraps != 0) : gr_refuse(L, wraps != 0, "cannot resume dead coroutine");
}

static int gr_start_driving(lua_State *L, int wraps) {
  switch (gr_status(L, getco(L))) {
    case COS_YIELD: return gr_drive(L, wraps);
    case COS_DEAD: return gr_refuse(L, wraps, "cannot resume dead coroutine");
    default: return gr_refuse(L, wraps, "cannot resume non-suspended coroutine");
  }
}

static int gr_coroutine_resume(lua_State *L) { return gr_start_driving(L, 0); }

static int gr_coroutine_wrapped(lua_State *L) {
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_insert(L, 1);
  return gr_start_driving(L, 1);
}

static int gr_coroutine_wrap(lua_State *L) {
  luaB_cocreate(L);
  lua_pushcclosure(L, gr_coroutine_wrapped, 1);
  return 1;
}

static int gr_coroutine_yield(lua_State *L) {
  if (L->task) return luaL_error(L, "attempt to yield from outside a coroutine");
  return lua_yield(L, lua_gettop(L));
}

static int gr_coroutine_status(lua_State *L) {
  lua_pushstring(L, statname[gr_status(L, getco(L))]);
  return 1;
}

static int gr_coroutine_isyieldable(lua_State *L) {
  lua_State *co = lua_isnone(L, 1) ? L : getco(L);
  lua_pushboolean(L, yieldable(co) && !co->task);
  return 1;
}

static int gr_coroutine_running(lua_State *L) {
  lua_pushboolean(L, lua_pushthread(L) || L->task);
  return 2;
}

static int gr_coroutine_close(lua_State *L) {
  lua_State *co = getco(L);
  int status = gr_status(L, co), closed;
  if (status != COS_DEAD && status != COS_YIELD) return luaL_error(L, "cannot close a %s coroutine", statname[status]);
  closed = gr_close_coroutine(L, co) == LUA_OK;
  if (!closed) gr_keep_ending(L);
  lua_pushboolean(L, closed);
  if (!closed) lua_xmove(co, L, 1);
  return closed ? 1 : 2;
}
