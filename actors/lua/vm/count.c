/*
** How an actor's memory is counted.
**
** The count, Vm.used, decides when the collector runs and which allocation fails, and scripts can see both. So it must
** be the same in a state that never stopped and in one that was loaded from its save. Those two differ in three ways:
**
** - The loaded state has no garbage. So the save carries the count, garbage included.
** - A short string needs no memory if an equal one exists, in the garbage or in the image. So a short string counts
**   each time that it is made, whether or not that allocates, and freeing it gives nothing back.
** - The functions and long string constants of a script file are either shared from the image or copied. They never
**   count.
**
** Every other object has the same size in both states, and counts as the allocator sees it. Vm.surplus is the part of
** the count that those objects do not explain. A major collection replaces it by the size of the short strings in use.
*/

/* The size of a short string, including its entry in the string table. */
#define gr_short_string_bytes(length) (sizelstring(length) + sizeof(TString *))

/* Nothing that is allocated or freed between this and gr_restore_count counts, fails or collects. */
static gr_inline Count gr_suspend_count(lua_State *L) {
  Vm *vm = gr_vm(L);
  Count count = {vm->used, vm->surplus, vm->ceiling, G(L)->GCdebt};
  vm->ceiling = SIZE_MAX;
  return count;
}

static gr_inline void gr_restore_count(lua_State *L, Count count) {
  Vm *vm = gr_vm(L);
  vm->used = count.used, vm->surplus = count.surplus, vm->ceiling = count.ceiling, G(L)->GCdebt = count.debt;
}

/* Like an allocation, it may collect or raise. There are only 257 strings under two bytes, so those are free. */
static gr_inline void gr_count_short_string(lua_State *L, size_t length) {
  Vm *vm = gr_vm(L);
  size_t size = gr_short_string_bytes(length);
  if (length < 2) return;
  if (l_unlikely(vm->used + size > vm->ceiling) && !gr_make_room(L, size)) luaM_error(L);
  vm->used += size, vm->surplus += size, G(L)->GCdebt += size;
}

/* Counts short strings of the image as if the host had just made them. */
void gr_count_shared_strings(lua_State *L, size_t bytes) {
  gr_vm(L)->used += bytes, gr_vm(L)->surplus += bytes, G(L)->GCdebt += bytes;
}

/* Gives back to the count what the allocator had added for the object, if that stayed in it. */
static gr_inline void gr_free_object(lua_State *L, GCObject *object) {
  Count count;
  if (object->tt == LUA_VTABLE) return gr_free_table(L, gco2t(object));
  if (object->tt != LUA_VSHRSTR && !gr_is_from_file(object)) return freeobj(L, object);
  count = gr_suspend_count(L);
  freeobj(L, object);
  gr_restore_count(L, count);
}

/*
** Charges steps for collecting, also between tasks. One charge is at most half of what an actor may owe, so that a
** large heap with a small budget is slowed and not terminated.
*/
static void gr_charge_for_collection(Vm *vm, size_t steps) {
  lua_Integer charge = (lua_Integer)steps < -vm->floor / 2 ? (lua_Integer)steps : -vm->floor / 2;
  if (vm->depth > 0) gr_charge(charge);
  else vm->fuel -= charge;
}
