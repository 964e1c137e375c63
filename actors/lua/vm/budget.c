/* What happens when an actor's steps or memory run out. */

/*
** Terminates the task, with an error that pcall, xpcall and coroutine.resume cannot catch. No message handler sees it.
*/
static l_noret gr_end(lua_State *L, int reason) {
  gr_vm(L)->ending = (lu_byte)reason;
  if (gr_fuel < gr_vm(L)->floor) gr_fuel = gr_vm(L)->floor - 1; /* the work that it was refused is not owed */
  setnilvalue(s2v(L->top.p++)); /* EXTRA_STACK has room */
  luaD_throw(L, LUA_ERRRUN);
}

static void gr_keep_ending(lua_State *L) {
  if (gr_vm(L)->ending) gr_end(L, gr_vm(L)->ending);
}

static void gr_check_floor(lua_State *L) {
  Vm *vm = gr_vm(L);
  gr_sample_if_due(L);
  if (gr_fuel < vm->floor && vm->ceiling != SIZE_MAX) gr_end(L, GR_OVERRAN);
}

/* Pauses as a yielding hook would, before the instruction at `pc`. */
static __attribute__((noinline, cold)) void gr_out_of_fuel(lua_State *L, CallInfo *ci, const Instruction *pc,
                                                           int at_statement) {
  Vm *vm = gr_vm(L);
  const Proto *p = ci_func(ci)->p;
  int pauses = vm->can_pause && yieldable(L) && !vm->ending;
  const Instruction *earlier = ci->u.l.savedpc;
  ci->u.l.savedpc = pc + 1;
  gr_sample_if_due(L);
  if (gr_fuel > 0 || (!pauses && gr_fuel >= vm->floor)) {
    ci->u.l.savedpc = earlier;
    return;
  }
  if (at_statement) L->top.p = ci->func.p + 1 + gr_locals(p, (int)(pc - p->code));
  if (!pauses) gr_end(L, GR_OVERRAN);
  vm->suspended = GR_PAUSED;
  L->status = LUA_YIELD;
  ci->u2.nyield = 0;
  luaD_throw(L, LUA_YIELD);
}

/* Shows the error to a debugger, and charges for catching it, which walks every frame of the thread. */
static void gr_before_error(lua_State *L, int status) {
  if (l_unlikely(gr_hook)) gr_trace_error(L, status);
  gr_charge(30);
  for (CallInfo *ci = L->ci; ci != NULL; ci = ci->previous) gr_charge(1);
}

/* The most that may be in use after a collection. Without a margin, an actor at its limit would collect all the time. */
#define gr_usable_bytes(vm) ((vm)->limit - (vm)->limit / 16)

/* Collects, and says whether `size` more bytes fit. */
int gr_make_room(lua_State *L, size_t size) {
  Vm *vm = gr_vm(L);
  if (size > gr_usable_bytes(vm)) return 0;
  gr_collect_all(L, 1);
  return vm->used <= gr_usable_bytes(vm) - size;
}

/*
** Whether a task may start although its arguments have taken the heap past its limit. If not, the arguments are
** dropped. An actor whose heap is full then refuses the rest of its mail without collecting for each letter.
*/
static __attribute__((noinline, cold)) int gr_make_room_for_task(lua_State *L, lua_State *co) {
  Vm *vm = gr_vm(L);
  int is_full = vm->has_no_garbage && vm->live > gr_usable_bytes(vm) && vm->depth == 0;
  if (!is_full && gr_make_room(L, 0)) return 1;
  gr_touch(co);
  lua_settop(co, 0);
  if (is_full) {
    luaC_checkGC(L);
  } else if (vm->depth == 0) {
    gr_collect_all(L, 1);
    vm->has_no_garbage = 1;
  }
  return 0;
}

/* The memory that reporting a stack overflow may take past the limit, message handler included. */
#define GR_OVERFLOW_BYTES (64 << 10)

static void gr_raise_overflow(lua_State *L, void *unused) {
  (void)unused;
  luaG_runerror(L, "stack overflow");
}

/*
** Endless recursion runs out of memory long before it reaches Lua's limit for a stack, so it is reported here as a
** stack overflow.
*/
static __attribute__((noinline, cold)) l_noret gr_out_of_memory(lua_State *L) {
  Vm *vm = gr_vm(L);
  size_t frames = 0, allowance = GR_OVERFLOW_BYTES + (vm->used > vm->limit ? vm->used - vm->limit : 0);
  int status;
  for (CallInfo *ci = L->ci; ci != NULL; ci = ci->previous) frames++;
  if (vm->is_overflowing || frames < LUAI_MAXCCALLS ||
      frames * sizeof(CallInfo) + (size_t)stacksize(L) * sizeof(StackValue) < vm->limit / 16)
    luaD_throw(L, LUA_ERRMEM);
  vm->is_overflowing = 1, vm->ceiling = vm->limit += allowance;
  status = luaD_rawrunprotected(L, gr_raise_overflow, NULL);
  vm->is_overflowing = 0, vm->ceiling = vm->limit -= vm->limit < allowance ? vm->limit : allowance;
  luaD_throw(L, status);
}

/*
** The collector cannot run while a stack grows. So a stack may exceed the limit once, and the next allocation enforces
** it.
*/
static void *gr_allocate_again(lua_State *L, int can_collect, void *block, size_t old_size, size_t size) {
  Vm *vm = gr_vm(L);
  size_t ceiling = vm->ceiling;
  void *moved;
  if (can_collect ? !gr_make_room(L, size - (block ? old_size : 0)) : vm->used > vm->limit) return NULL;
  vm->ceiling = SIZE_MAX;
  moved = G(L)->frealloc(vm, block, old_size, size);
  vm->ceiling = ceiling;
  return moved;
}
