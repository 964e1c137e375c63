/* The part of Lua's standard library that scripts get, and the functions that differ from stock. */

/* Joins the pieces that a reader function gives. */
static int gr_read_pieces(lua_State *L) {
  luaL_Buffer text;
  luaL_buffinit(L, &text);
  while (luaL_bufflen(&text) <= GR_LOAD_BYTES_MAX) {
    lua_pushvalue(L, 1);
    lua_call(L, 0, 1);
    if (!lua_isnil(L, -1) && !lua_isstring(L, -1)) return luaL_error(L, "reader function must return a string");
    if (lua_tostring(L, -1) == NULL || lua_rawlen(L, -1) == 0) {
      lua_pop(L, 1);
      break;
    }
    luaL_addvalue(&text);
  }
  luaL_pushresult(&text);
  return 1;
}

/* `load`, for text only. */
static int gr_load(lua_State *L) {
  int environment = lua_isnone(L, 4) ? 0 : 4, status = LUA_OK;
  const char *mode = strchr(luaL_optstring(L, 3, "t"), 't') ? "t" : "";
  const char *name = luaL_optstring(L, 2, lua_isstring(L, 1) ? lua_tostring(L, 1) : "=(load)");
  if (lua_isstring(L, 1)) {
    lua_pushvalue(L, 1);
  } else {
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_pushcfunction(L, gr_read_pieces);
    lua_pushvalue(L, 1);
    status = lua_pcall(L, 1, 1, 0);
  }
  if (status == LUA_OK) status = gr_compile(L, name, mode);
  if (status != LUA_OK) gr_keep_ending(L);
  return load_aux(L, status, environment);
}

/* Scripts can collect and count. The options that would stop or tune the collector change nothing. */
static int gr_collectgarbage(lua_State *L) {
  static const char *const options[] = {"count",   "step",     "isrunning",  "incremental", "generational", "collect",
                                        "restart", "setpause", "setstepmul", "stop",        NULL};
  int option = luaL_checkoption(L, 1, "collect", options);
  if (option == 1 || option == 5) gr_collect_all(L, 0);
  if (option == 0) lua_pushnumber(L, (lua_Number)gr_vm(L)->used / 1024);
  else if (option <= 2) lua_pushboolean(L, 1);
  else if (option <= 4) lua_pushliteral(L, "incremental");
  else lua_pushinteger(L, 0);
  return 1;
}

/* gmatch's iterator. Its upvalues are the subject, the pattern, where to go on, and where the last match ended. */
static int gr_gmatch_next(lua_State *L) {
  size_t subject_length, pattern_length;
  const char *subject = luaL_checklstring(L, lua_upvalueindex(1), &subject_length);
  const char *pattern = luaL_checklstring(L, lua_upvalueindex(2), &pattern_length);
  lua_Integer last_end = lua_tointeger(L, lua_upvalueindex(4));
  MatchState state;
  prepstate(&state, L, subject, subject_length, pattern, pattern_length);
  for (size_t start = (size_t)lua_tointeger(L, lua_upvalueindex(3)); start <= subject_length; start++) {
    const char *end;
    reprepstate(&state);
    end = match(&state, subject + start, pattern);
    if (end == NULL || end - subject == last_end) continue;
    lua_pushinteger(L, end - subject);
    lua_copy(L, -1, lua_upvalueindex(3));
    lua_replace(L, lua_upvalueindex(4));
    return push_captures(&state, subject + start, end);
  }
  return 0;
}

static int gr_gmatch(lua_State *L) {
  size_t length, start;
  luaL_checklstring(L, 1, &length);
  luaL_checkstring(L, 2);
  start = posrelatI(luaL_optinteger(L, 3, 1), length) - 1;
  lua_settop(L, 2);
  lua_pushinteger(L, (lua_Integer)start);
  lua_pushinteger(L, -1);
  lua_pushcclosure(L, gr_gmatch_next, 4);
  return 1;
}

static int gr_clock(lua_State *L) {
  lua_pushnumber(L, gr_host_seconds(gr_vm(L)));
  return 1;
}

static int gr_traceback(lua_State *L) {
  int first = lua_isthread(L, 1) ? 2 : 1;
  lua_State *thread = first == 2 ? lua_tothread(L, 1) : L;
  const char *message = lua_tostring(L, first);
  gr_spend(L, 200);
  if (message == NULL && !lua_isnoneornil(L, first))
    lua_pushvalue(L, first);
  else
    luaL_traceback(L, thread, message, (int)(luaL_optinteger(L, first + 1, thread == L) & 0xfffffff));
  return 1;
}

static const luaL_Reg gr_base[] = {
    {"assert", luaB_assert},     {"collectgarbage", gr_collectgarbage},
    {"error", luaB_error},       {"getmetatable", luaB_getmetatable},
    {"ipairs", luaB_ipairs},     {"load", gr_load},
    {"next", luaB_next},         {"pairs", luaB_pairs},
    {"pcall", luaB_pcall},       {"rawequal", luaB_rawequal},
    {"rawget", luaB_rawget},     {"rawlen", luaB_rawlen},
    {"rawset", luaB_rawset},     {"select", luaB_select},
    {"tonumber", luaB_tonumber}, {"setmetatable", luaB_setmetatable},
    {"tostring", luaB_tostring}, {"type", luaB_type},
    {"xpcall", luaB_xpcall},     {NULL, NULL}};

static const luaL_Reg gr_string_library[] = {
    {"byte", str_byte},       {"char", str_char},   {"find", str_find},         {"format", str_format},
    {"gmatch", gr_gmatch},    {"gsub", str_gsub},   {"len", str_len},           {"lower", str_lower},
    {"match", str_match},     {"pack", str_pack},   {"packsize", str_packsize}, {"rep", str_rep},
    {"reverse", str_reverse}, {"sub", str_sub},     {"unpack", str_unpack},     {"upper", str_upper},
    {NULL, NULL}};

static const luaL_Reg gr_coroutine_library[] = {
    {"close", gr_coroutine_close},   {"create", luaB_cocreate},         {"isyieldable", gr_coroutine_isyieldable},
    {"resume", gr_coroutine_resume}, {"running", gr_coroutine_running}, {"status", gr_coroutine_status},
    {"wrap", gr_coroutine_wrap},     {"yield", gr_coroutine_yield},     {NULL, NULL}};

static const luaL_Reg gr_os_library[] = {
    {"clock", gr_clock}, {"date", os_date}, {"difftime", os_difftime}, {"time", os_time}, {NULL, NULL}};

static const luaL_Reg gr_debug_library[] = {{"traceback", gr_traceback}, {NULL, NULL}};

/* Functions that no library lists, but that a heap can refer to. */
static const luaL_Reg gr_hidden[] = {
    {"ipairs", ipairsaux},    {"gmatch", gr_gmatch_next}, {"wrapped", gr_coroutine_wrapped}, {"codes", iter_auxstrict},
    {"lax_codes", iter_auxlax}, {"index", gr_index},      {"read_pieces", gr_read_pieces},   {"no_line", gr_no_line},
    {NULL, NULL}};

/* A library whose name starts with '_' is named for saves, and given to no script. */
static const struct {
  const char *name;
  const luaL_Reg *functions;
} gr_libraries[] = {{"", gr_base},       {"string", gr_string_library},       {"table", tab_funcs},
                    {"math", mathlib},   {"coroutine", gr_coroutine_library}, {"utf8", funcs},
                    {"os", gr_os_library}, {"debug", gr_debug_library},       {"_strings", stringmetamethods},
                    {"io", gr_io_library}, {"_file", gr_file_methods},        {"package", gr_package_library},
                    {"_hidden", gr_hidden}, {NULL, NULL}};

/* An upper bound on the number of functions and continuations that are named here. */
#define GR_OWN_NATIVES_MAX 256

/* The host then names each of its `host_functions`. */
void gr_name_library(int host_functions) {
  gr_reserve_names(GR_OWN_NATIVES_MAX + host_functions);
  if ((gr_traits = calloc((size_t)host_functions + 1, 1)) == NULL) abort();
  for (int i = 0; gr_libraries[i].name != NULL; i++)
    for (const luaL_Reg *entry = gr_libraries[i].functions; entry->name != NULL; entry++)
      if (entry->func != NULL) gr_name(gr_libraries[i].name, entry->name, (void (*)(void))entry->func, 0, -1);
  gr_name("_continue", "pcall", (void (*)(void))finishpcall, 1, -1);
  gr_name("_continue", "pairs", (void (*)(void))pairscont, 1, -1);
  gr_name("_continue", "resume", (void (*)(void))gr_forward, 1, -1);
  gr_name("_continue", "host_wait", (void (*)(void))gr_host_resumed, 1, -1);
  gr_name("_continue", "host_call", (void (*)(void))gr_host_called, 1, -1);
}

void gr_name_host_function(const char *name, int index, int takes_text, int returns_results) {
  gr_traits[index] = (takes_text ? GR_TAKES_TEXT : 0) | (returns_results ? GR_RETURNS_RESULTS : 0);
  gr_name("", name, (void (*)(void))gr_host_function(index), 0, index);
}
