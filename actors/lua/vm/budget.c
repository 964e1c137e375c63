/* What happens when an actor's steps or memory run out. */

/* Raises the error that pcall, xpcall and coroutine.resume pass on. No message handler sees it. */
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

/* The registers that hold local variables at `pc`. Where a statement starts, no others are in use. */
static int gr_locals(const Proto *p, int pc) {
  int count = 0;
  for (int i = 0; i < p->sizelocvars && p->locvars[i].startpc <= pc; i++) count += pc < p->locvars[i].endpc;
  return count;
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

/* Catching an error walks every frame of the thread. */
static void gr_charge_for_error(lua_State *L) {
  gr_charge(30);
  for (CallInfo *ci = L->ci; ci != NULL; ci = ci->previous) gr_charge(1);
}

/*
** Collects, and says whether `size` more bytes fit with a sixteenth of the limit to spare. Without that margin an actor
** at its limit would collect at every allocation. A refusal is charged for the collection; a success is not, since
** when it happens depends on the garbage, which a save does not keep.
*/
int gr_make_room(lua_State *L, size_t size) {
  Vm *vm = gr_vm(L);
  size_t most = vm->limit - vm->limit / 16;
  if (size <= most) luaC_fullgc(L, 1);
  if (size <= most && vm->used <= most - size) return 1;
  if (size <= most) gr_charge(vm->used / 32);
  return 0;
}

/* A growing stack cannot collect. It may pass the limit once, and the next allocation settles it. */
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
