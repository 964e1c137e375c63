/*
** The host's three ways into Lua code: resuming a task, closing one, and a protected call. Each may nest in a host
** function. Each catches every jump, and leaves its results or its error on the host's stack.
*/

typedef struct Entry {
  void *host;
  lu_byte can_wait, can_pause, ending;
} Entry;

static inline Entry gr_enter(lua_State *L, void *host, int can_wait, int can_pause) {
  Vm *vm = gr_vm(L);
  Entry outer = {vm->host, vm->can_wait, vm->can_pause, vm->ending};
  if (vm->depth++ == 0)
    gr_start_counting(vm->fuel), vm->running_fuel = &gr_fuel;
  else if (!vm->can_pause || !yieldable(L) || vm->ending)
    can_pause = 0;
  vm->host = host, vm->can_wait = (lu_byte)can_wait, vm->can_pause = (lu_byte)can_pause, vm->ending = 0;
  vm->ceiling = vm->limit;
  return outer;
}

static inline int gr_leave(Vm *vm, Entry outer, int status) {
  int outcome = status == LUA_OK ? GR_RETURNED : status == LUA_YIELD ? vm->suspended : vm->ending ? vm->ending : GR_FAILED;
  vm->host = outer.host, vm->can_wait = outer.can_wait, vm->can_pause = outer.can_pause, vm->ending = outer.ending;
  vm->suspended = vm->has_no_garbage = 0;
  vm->ceiling = SIZE_MAX;
  if (--vm->depth == 0) vm->fuel = gr_stop_counting();
  return outcome;
}

static int gr_fail(lua_State *L, const char *why) {
  lua_pushstring(L, why);
  return GR_FAILED;
}

void gr_push_task_thread(lua_State *L) { lua_newthread(L)->task = 1; }

/* The task thread under an anchor, unless it is running. */
static gr_inline lua_State *gr_idle_task(lua_State *L, int anchor) {
  const TValue *found = gr_at_anchor(L, anchor);
  lua_State *co = ttisthread(found) ? thvalue(found) : NULL;
  return co != NULL && co->task && (co->status != LUA_OK || co->ci == &co->base_ci) ? co : NULL;
}

lua_State *gr_task_thread(lua_State *L, int anchor) { return gr_idle_task(L, anchor); }

/* Growing may collect, so meanwhile the `count` values that were just popped are on L's stack again. */
static __attribute__((noinline, cold)) int gr_grow_for(lua_State *L, lua_State *co, int count) {
  int fits = (L->top.p += count, lua_checkstack(co, count));
  return L->top.p -= count, fits;
}

/* Moves `count` values, a function and its arguments, to an idle task thread. Drops them if it cannot. */
void gr_prepare(lua_State *L, int anchor, int count) {
  lua_State *co = gr_idle_task(L, anchor);
  StkId from = L->top.p -= count, to;
  if (l_unlikely(co == NULL || co->status != LUA_OK)) return;
  if (l_unlikely(co->ci->top.p - co->top.p <= count) && !gr_grow_for(L, co, count)) return;
  gr_touch(co);
  for (to = co->top.p, co->top.p += count; count > 0; count--, to++, from++) setobjs2s(co, to, from);
}

/* Starts a prepared task, or goes on with a parked one. L has two free slots. */
int gr_resume(lua_State *L, int anchor, void *host, int can_pause, int *results) {
  Vm *vm = gr_vm(L);
  lua_State *co = gr_idle_task(L, anchor);
  int starts, outcome;
  Entry outer;
  if (co == NULL || !((starts = co->status == LUA_OK) ? lua_gettop(co) > 0 : gr_is_parked(co)))
    return gr_fail(L, "the task cannot be resumed");
  if (getCcalls(L) >= LUAI_MAXCCALLS - 1) return gr_fail(L, "C stack overflow");
  if (l_unlikely(vm->used > vm->limit) && starts && !gr_make_room_for_task(L, co)) return gr_fail(L, MEMERRMSG);
  luaC_checkGC(L);
  setthvalue2s(L, L->top.p++, co); /* the host may drop the anchor while it runs */
  gr_touch(co);
  gr_keep_trail(L, co);
  co->hookmask = gr_hook;
  outer = gr_enter(L, host, 1, can_pause);
  outcome = gr_leave(vm, outer, lua_resume(co, L, starts ? lua_gettop(co) - 1 : 0, results));
  L->top.p--;
  if (outcome >= GR_FAILED) {
    setobjs2s(L, L->top.p++, co->top.p - 1);
  } else if (outcome == GR_RETURNED && *results > 0) {
    if (!lua_checkstack(L, *results + 1)) return lua_settop(co, 0), gr_fail(L, "too many results");
    lua_xmove(co, L, *results);
  }
  return outcome;
}

/*
** Closes the innermost coroutine first. The first error that closing itself raises replaces the nil at L's top. L has a
** free slot, for the error with which a coroutine had already failed.
*/
static int gr_close_chain(lua_State *L, lua_State *co, int depth) {
  lua_State *inner = depth < LUAI_MAXCCALLS ? gr_inner_thread(co) : NULL;
  int status = inner != NULL && inner != co && gr_is_parked(inner) ? gr_close_chain(L, inner, depth + 1) : LUA_OK;
  int had_failed = errorstatus(co->status);
  setobj2s(L, L->top.p++, had_failed ? s2v(co->top.p - 1) : &G(L)->nilvalue);
  gr_touch(co);
  co->hookmask = gr_hook;
  if (lua_closethread(co, L) != LUA_OK) {
    const TValue *error = s2v(co->top.p - 1), *earlier = s2v(L->top.p - 1);
    int same = had_failed && rawtt(error) == rawtt(earlier) && (!iscollectable(error) || luaV_rawequalobj(error, earlier));
    if (status == LUA_OK && (!same || gr_vm(L)->ending)) {
      setobj2s(L, L->top.p - 2, error);
      status = LUA_ERRRUN;
    }
    lua_settop(co, 0);
  }
  L->top.p--;
  return status;
}

/* Runs a task's pending <close> variables and leaves its thread idle. L has three free slots. */
int gr_close(lua_State *L, int anchor, void *host) {
  lua_State *co = gr_idle_task(L, anchor);
  Entry outer;
  int outcome;
  if (co == NULL || (co->status == LUA_OK && lua_gettop(co) == 0)) return GR_RETURNED;
  setthvalue2s(L, L->top.p++, co);
  setnilvalue(s2v(L->top.p++));
  outer = gr_enter(L, host, 0, 0);
  outcome = gr_leave(gr_vm(L), outer, gr_close_chain(L, co, 0));
  setobjs2s(L, L->top.p - 2, L->top.p - 1);
  L->top.p -= outcome == GR_RETURNED ? 2 : 1;
  return outcome;
}

static int gr_index(lua_State *L) {
  lua_settop(L, 2);
  lua_gettable(L, 1);
  return 1;
}

/* Replaces an object and a key by the field, or with `arguments` 1 a value by its text, running metamethods. */
int gr_ask(lua_State *L, void *host, int arguments) {
  Entry outer;
  lua_pushcfunction(L, arguments == 1 ? luaB_tostring : gr_index);
  lua_insert(L, -arguments - 1);
  L->hookmask = gr_hook;
  outer = gr_enter(L, host, 0, 0);
  return gr_leave(gr_vm(L), outer, lua_pcall(L, arguments, 1, 0));
}
