/*
** The hook through which a debugger sees each line and each error, and what it reads of a thread's frames.
**
** Watching must change nothing that a script could notice. Lua's own line hook grows the stack and leaves `savedpc` and
** `top` changed, so this one takes the place of luaG_traceexec, and restores all that it touches.
*/

/* In a thread's `hookmask`. It is none of Lua's own bits, so Lua calls no hook of its own. */
#define GR_HOOK_BIT 0x40

/* The instruction that was last traced on this thread. */
static __thread CallInfo *gr_traced_frame;
static __thread int gr_traced_pc;

void gr_set_hook(int is_on) { gr_hook = is_on ? GR_HOOK_BIT : 0, gr_traced_frame = NULL; }

/*
** Calls the host with the hook off. The host may run code in other states, or in this state to make a user's change.
** No steps are charged for either.
*/
static void gr_tell_host(lua_State *L, int line, const TValue *error) {
  Vm *vm = gr_vm(L);
  CallInfo *ci = L->ci, *traced_frame = gr_traced_frame;
  lua_Integer fuel = gr_fuel, odometer = gr_odometer, last_sample = gr_last_sample, next_sample = gr_next_sample;
  ptrdiff_t top = savestack(L, L->top.p), frame_top = savestack(L, ci->top.p);
  size_t ceiling = vm->ceiling, limit = vm->limit;
  int traced_pc = gr_traced_pc, hookmask = L->hookmask;
  gr_hook = 0, vm->ceiling = SIZE_MAX;
  if (line > 0 && L->top.p < ci->top.p) L->top.p = ci->top.p;
  gr_host_hook(vm, L, line, error);
  L->top.p = restorestack(L, top), ci->top.p = restorestack(L, frame_top), L->hookmask = hookmask;
  vm->ceiling = vm->limit == limit ? ceiling : vm->limit;
  gr_fuel = fuel, gr_odometer = odometer, gr_last_sample = last_sample, gr_next_sample = next_sample;
  gr_place_mark();
  gr_hook = GR_HOOK_BIT, gr_traced_frame = traced_frame, gr_traced_pc = traced_pc;
}

/*
** Runs before each instruction while the hook is on. A line begins where a function does, after a backward jump, and
** where the line number changes. That follows from the frame alone, so it is the same in a state that was loaded.
*/
static __attribute__((noinline)) int gr_trace(lua_State *L, const Instruction *pc) {
  CallInfo *ci = L->ci;
  const Proto *p = ci_func(ci)->p;
  const Instruction *saved = ci->u.l.savedpc;
  int now = (int)(pc - p->code), before;
  if (!L->hookmask) return ci->u.l.trap = 0;
  before = now <= p->is_vararg ? -1 : ci == gr_traced_frame ? gr_traced_pc : pcRel(saved, p);
  gr_traced_frame = ci, gr_traced_pc = now;
  if (before >= 0 && now > before && !changedline(p, before, now)) return 1;
  /* A call that is written over several lines is made on the first, which has begun already. */
  if (before >= 0 && now > before && (GET_OPCODE(*pc) == OP_CALL || GET_OPCODE(*pc) == OP_TAILCALL) &&
      luaG_getfuncline(p, now) < luaG_getfuncline(p, before))
    return 1;
  /* Lua gives the making of a closure the line of its `end`, where a breakpoint is meant for its return. */
  if (GET_OPCODE(*pc) == OP_CLOSURE && luaG_getfuncline(p, now) != p->p[GETARG_Bx(*pc)]->linedefined)
    return gr_traced_pc = before, 1;
  ci->u.l.savedpc = pc + 1;
  gr_tell_host(L, luaG_getfuncline(p, now), NULL);
  ci->u.l.savedpc = saved;
  return 1;
}

/* An error is about to unwind the stack. */
static __attribute__((noinline, cold)) void gr_trace_error(lua_State *L, int status) {
  Vm *vm = gr_vm(L);
  TValue no_memory;
  if (vm->depth == 0 || vm->ending == GR_ABANDONED) return;
  setsvalue(L, &no_memory, G(L)->memerrmsg);
  if (vm->ending) gr_tell_host(L, 0, NULL);
  else if (status == LUA_ERRMEM) gr_tell_host(L, 0, &no_memory);
  else if (status == LUA_ERRRUN) gr_tell_host(L, 0, s2v(L->top.p - 1));
}

/* A place in a walk over the frames of a task, from the innermost. */
typedef struct FrameCursor {
  lua_State *thread;
  CallInfo *frame;
} FrameCursor;

static int gr_is_native(const CallInfo *ci, lua_CFunction code) {
  const TValue *function = s2v(ci->func.p);
  return ttislcf(function) ? fvalue(function) == code : ttisCclosure(function) && clCvalue(function)->f == code;
}

/* The coroutine that a thread is resuming, whether both are running or both are parked. */
lua_State *gr_resumed_by(lua_State *th) {
  CallInfo *ci = th->ci;
  lua_State *inner;
  if (th->status != LUA_OK) return gr_inner_thread(th);
  if (!gr_is_native(ci, gr_coroutine_resume) && !gr_is_native(ci, gr_coroutine_wrapped)) return NULL;
  inner = ci->func.p + 1 < th->top.p && ttisthread(s2v(ci->func.p + 1)) ? thvalue(s2v(ci->func.p + 1)) : NULL;
  return inner != NULL && inner->status == LUA_OK && inner->ci != &inner->base_ci ? inner : NULL;
}

/* The thread under an anchor, running or not. */
lua_State *gr_anchored_thread(lua_State *L, int anchor) {
  const TValue *found = gr_at_anchor(L, anchor);
  return ttisthread(found) ? thvalue(found) : NULL;
}

/* Moves to the thread's innermost frame, or from there to the caller. Returns 0 past the outermost frame. */
int gr_next_frame(FrameCursor *at) {
  at->frame = at->frame == NULL ? at->thread->ci : at->frame->previous;
  return at->frame != &at->thread->base_ci;
}

/* The name of the frame's chunk, or NULL for a native function. */
const TString *gr_frame_source(const FrameCursor *at, lua_Unsigned *chunk) {
  if (!isLua(at->frame)) return NULL;
  *chunk = ci_func(at->frame)->p->chunk;
  return ci_func(at->frame)->p->source;
}

/* Fills in the function's name and its line. */
void gr_describe_frame(const FrameCursor *at, lua_Debug *about) {
  lua_Integer fuel = gr_fuel;
  about->i_ci = at->frame;
  lua_getinfo(at->thread, "Sln", about);
  gr_fuel = fuel;
}

/* Whether the frame's function hands errors to its caller. */
int gr_frame_catches(const FrameCursor *at) {
  return gr_is_native(at->frame, luaB_pcall) || gr_is_native(at->frame, luaB_xpcall) ||
         gr_is_native(at->frame, gr_coroutine_resume);
}

enum { GR_LOCAL, GR_VARARG, GR_UPVALUE_OF_FUNCTION };

/* A variable of a Lua function's frame, counted from 0 in its scope, or NULL past the last. */
TValue *gr_variable(const FrameCursor *at, int scope, int index, const char **name) {
  CallInfo *ci = at->frame;
  LClosure *function = ci_func(ci);
  const Proto *p = function->p;
  int is_paused_at_start = at->thread->status != LUA_OK && !gr_has_begun(at->thread, ci);
  switch (scope) {
    case GR_LOCAL:
      *name = luaF_getlocalname(p, index + 1, currentpc(ci));
      return *name != NULL ? s2v(ci->func.p + 1 + index) : NULL;
    case GR_VARARG:
      *name = "...";
      if (!p->is_vararg || is_paused_at_start || currentpc(ci) <= 0 || index >= ci->u.l.nextraargs) return NULL;
      return s2v(ci->func.p - ci->u.l.nextraargs + index);
    default:
      if (index >= function->nupvalues) return NULL;
      *name = upvalname(p, index);
      return function->upvals[index]->v.p;
  }
}

/* The thread is running, so the collector will look at its stack again. */
void gr_set_variable(const FrameCursor *at, int scope, int index, const TValue *value) {
  const char *name;
  setobj(at->thread, gr_variable(at, scope, index, &name), value);
  if (scope == GR_UPVALUE_OF_FUNCTION) luaC_barrier(at->thread, ci_func(at->frame)->upvals[index], value);
}

/* Calls `visit` with the line of each instruction at which a line can begin, in the function and in those inside it. */
void gr_visit_lines(const Proto *p, void (*visit)(void *context, int line), void *context) {
  for (int pc = p->is_vararg; pc < p->sizecode; pc++) visit(context, luaG_getfuncline(p, pc));
  for (int i = 0; i < p->sizep; i++) gr_visit_lines(p->p[i], visit, context);
}

/* The main function of the chunk that is running. */
const Proto *gr_running_chunk(lua_State *L) { return isLua(L->ci) ? ci_func(L->ci)->p->root : NULL; }
