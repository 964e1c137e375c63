/*
** `package`. Libraries read it as they load, and `require` honours its `loaded` and `preload`. It reaches no file: a
** module's file is found among the world's scripts, whatever `path` says.
*/

static const char *const gr_standard_modules[] = {"_G",      "coroutine", "debug", "io",   "math", "os",
                                                  "package", "string",    "table", "utf8", NULL};

int gr_is_standard_module(const char *name, size_t length) {
  const char *const *module = gr_standard_modules;
  while (*module != NULL && (strlen(*module) != length || memcmp(*module, name, length) != 0)) module++;
  return *module != NULL;
}

/* Few actors look at `package`, so the standard libraries are listed in `loaded` only when one does. */
static void gr_list_standard_modules(lua_State *L, Table *loaded) {
  for (const char *const *module = gr_standard_modules; *module != NULL; module++) {
    TValue name, library;
    setsvalue(L, &name, luaS_new(L, *module));
    setobj(L, &library, luaH_getshortstr(hvalue(getGtable(L)), tsvalue(&name)));
    if (!ttistable(&library)) continue;
    luaH_set(L, loaded, &name, &library);
    luaC_barrier(L, loaded, &name);
    luaC_barrier(L, loaded, &library);
  }
  invalidateTMcache(loaded);
}

/* Empties `loaded` but for the standard libraries, so that each module runs again when it is next required. */
void gr_forget_modules(lua_State *L) {
  const int tables[] = {GR_LOADED, GR_REQUIRING};
  for (int i = 0; i < 2; i++) {
    Table *table = gr_own_table(L, tables[i], 0);
    for (int place = 0; table != NULL && place < allocsizenode(table); place++) {
      Node *node = gnode(table, place);
      if (!keyisshrstr(node) || !gr_is_standard_module(getshrstr(keystrval(node)), keystrval(node)->shrlen))
        setempty(gval(node));
    }
  }
}

static int gr_search_path(lua_State *L) {
  luaL_pushfail(L);
  lua_pushfstring(L, "no file for '%s': scripts have no files", luaL_checkstring(L, 1));
  return 2;
}

static int gr_load_library(lua_State *L) {
  luaL_pushfail(L);
  lua_pushliteral(L, "scripts cannot load C libraries");
  lua_pushliteral(L, "absent");
  return 3;
}

static const luaL_Reg gr_package_library[] = {{"loadlib", gr_load_library}, {"searchpath", gr_search_path}, {NULL, NULL}};
