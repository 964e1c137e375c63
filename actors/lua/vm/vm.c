/*
** Lua and the C that needs its insides, as one translation unit, so that each can use and inline the other's static
** functions. Whatever can raise or yield lives here: no longjmp ever crosses a Rust frame.
*/

#define _GNU_SOURCE
#define LUA_CORE
#define LUA_LIB
#define LUA_USE_POSIX
#define LUA_COMPAT_MATHLIB

/* The same hashes and sort pivots in every process. */
#define luai_makeseed(L) 0x9e3779b9u
#define l_randomizePivot() 0x85ebca6bu

/* Most of a state's strings are in its image, so its own tables start small. */
#define MINSTRTABSIZE 8
#define STRCACHE_N 3
#define STRCACHE_M 1

/*
** Every resume sets a jump. GCC's builtin saves three registers, where the C library's version saves and mangles eight.
*/
#if defined(__x86_64__) && defined(__GNUC__) && !defined(__clang__)
typedef void *gr_jump[5];
#define luai_jmpbuf gr_jump
#define LUAI_THROW(L, jump) __builtin_longjmp((jump)->b, 1)
#define LUAI_TRY(L, jump, code) if (__builtin_setjmp((jump)->b) == 0) { code }
#endif

#define lvm_c
#define ltable_c
#include "lprefix.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "lua.h"

/* Nothing outside this unit calls Lua's internal functions. */
#undef LUAI_FUNC
#undef LUAI_DDEC
#undef LUAI_DDEF
#define LUAI_FUNC static
#define LUAI_DDEC(declaration)
#define LUAI_DDEF static

#include "lstate.h"

#include "vm.h"
#include "hash.h"
#include "maths.h"

/* Strings sort by their bytes, whatever locale a program that embeds the engine has set. */
#define strcoll strcmp

#include "lzio.c"
#include "lctype.c"
#include "lopcodes.c"
#include "lmem.c"
#include "blocks.c"
#include "lundump.c"
#include "ldump.c"
#include "lstate.c"
#include "lgc.c"
#include "llex.c"
#include "lcode.c"
#include "lparser.c"
#include "ldebug.c"
#include "lfunc.c"
#include "lobject.c"
#define luaO_ceillog2(size) ((size) > 1 ? 32 - __builtin_clz((size) - 1) : 0)
#include "ltm.c"
#include "lstring.c"
#include "ltable.c"
#include "ldo.c"
#define luaG_traceexec gr_trace
#include "lvm.c"
#include "lapi.c"

#include "lauxlib.c"
#include "lbaselib.c"
#include "lcorolib.c"
#include "lmathlib.c"
#define luaL_checknumber(L, place) gr_canonical(luaL_checknumber(L, place)) /* for string.format and string.pack */
#include "lstrlib.c"
#undef luaL_checknumber
#include "lutf8lib.c"
#include "ltablib.c"
#undef lua_geti

/* The os library reads simulated time, in UTC. */
#define l_gmtime(t, r) gmtime_r(t, r)
#define l_localtime(t, r) gmtime_r(t, r)
#define lua_tmpnam(name, failed) ((failed) = 1)
#define LUA_TMPNAMBUFSIZE 1
#define mktime timegm
#define time(ignored) ((time_t)gr_host_seconds(gr_vm(L)))
#include "loslib.c"
#undef time

#include "lists.h"
#include "names.c"
#include "tables.c"
#include "count.c"
#include "chunks.c"
#include "liveness.c"
#include "threads.c"
#include "major.c"
#include "collector.c"
#include "profile.c"
#include "budget.c"
#include "proxies.c"
#include "host.c"
#include "coroutines.c"
#include "trail.c"
#include "tasks.c"
#include "debug.c"
#include "io.c"
#include "package.c"
#include "library.c"
#include "image.c"
#include "fingerprint.c"
#include "heap.h"
#include "save.c"
#include "load.c"
#include "snapshot.c"
