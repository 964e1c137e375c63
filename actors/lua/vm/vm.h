/* What the patched Lua calls, and what C and Rust share. src/layout.rs mirrors every struct that is asserted here. */

/* Libraries, such as `string` and `actor`. */
#define GR_TEMPLATES_MAX 256
#define gr_inline inline __attribute__((always_inline))

#define GR_TRAIL_MAX 39

/* See trail.c. Lines are given by their distance from the Vm, in words. */
typedef struct Trail {
  lu_byte count, laid;
  unsigned short runs_left;
  int lines[GR_TRAIL_MAX];
} Trail;

/* One actor's VM: the allocator's `ud`. */
typedef struct Vm {
  const struct Image *image; /* NULL in the state that an image itself is built in */
  size_t used;               /* the count of its memory, in bytes; see count.c */
  size_t ceiling;            /* `used` may not pass it; SIZE_MAX while the host runs, whose allocations cannot fail */
  size_t limit;              /* the ceiling while Lua code runs */
  void *host;
  lua_Integer fuel;          /* steps left, while no Lua code runs; gr_fuel has them while it does */
  lua_Integer floor;         /* code that cannot pause is ended below this */
  unsigned int serials;
  unsigned short depth;      /* entries from the host that have not returned */
  lu_byte can_wait;          /* every coroutine from here out to the task can yield */
  lu_byte can_pause;         /* so can every task that is running this one */
  lu_byte suspended;         /* GR_WAITING or GR_PAUSED, while such a yield travels out to the task */
  lu_byte ending;            /* GR_OVERRAN or GR_ABANDONED, while an error that nothing may catch does */
  lu_byte is_overflowing;    /* a stack overflow is being reported */
  lu_byte has_no_garbage;    /* since `live` was measured, only tasks that never started have made any */
  lu_byte has_no_results;    /* the task that was last resumed was woken with none */
  lua_Integer *running_fuel; /* gr_fuel of the thread that runs it */
  size_t surplus;            /* the part of `used` that the allocator did not add */
  size_t live;               /* `used` after the last major collection */
  size_t least_live;         /* the least `live` since the last major collection before a sleep */
  Proto *copies;             /* its copies of other images' chunks, linked through `next_copy` */
  Trail trails[2];           /* of a task that starts, and of one that goes on */
} Vm;

/* A frozen state. Many VMs on many threads read its strings, prototypes and templates, and none writes them. */
typedef struct Image {
  lua_Unsigned serial;                /* no other image of the process has had it */
  lua_State *state;
  stringtable strings;                /* its state's, once it is frozen */
  Table *templates[GR_TEMPLATES_MAX]; /* by Table.proxy, from 1 */
  TString *names[GR_TEMPLATES_MAX];
} Image;

enum { GR_RETURNED, GR_WAITING, GR_PAUSED, GR_FAILED, GR_OVERRAN, GR_ABANDONED };

/*
** The host's own tables, by their index in the registry. Saves depend on the values. src/tables.rs and src/codec.rs
** have more.
*/
enum { GR_LOADED = -3, GR_PRELOAD = -4, GR_REQUIRING = -5, GR_FILE_METHODS = -6, GR_STDIN = -7, GR_STDOUT = -8, GR_STDERR = -9 };

/* In an object's `marked`: it is in an image, or is a function or a long string constant of a script file. */
#define GR_FROM_FILE 0x80
#define gr_is_from_file(object) ((object)->marked & GR_FROM_FILE)

/* What gr_suspend_count puts aside. */
typedef struct Count {
  size_t used, surplus, ceiling;
  l_mem debt;
} Count;

#define gr_vm(L) ((Vm *)G(L)->ud)

_Static_assert(sizeof(Vm) == 432 && offsetof(Vm, depth) == 60 && offsetof(Vm, has_no_garbage) == 67, "Vm");
_Static_assert(offsetof(Image, serial) == 0, "Image");
_Static_assert(sizeof(TValue) == 16 && sizeof(StackValue) == 16 && sizeof(Node) == 24, "values");
_Static_assert(offsetof(Node, u.key_tt) == 9 && offsetof(Node, u.key_val) == 16, "Node");
_Static_assert(offsetof(TString, shrlen) == 11 && offsetof(TString, contents) == 24, "TString");
_Static_assert(offsetof(Table, lsizenode) == 11 && offsetof(Table, metatable) == 40 && offsetof(Table, proxy) == 52, "Table");
_Static_assert(offsetof(lua_State, top) == 16 && offsetof(lua_State, ci) == 32, "lua_State");
_Static_assert(offsetof(CallInfo, func) == 0 && offsetof(CallInfo, top) == 8, "CallInfo");

/* No code lies in the first pages of memory, so such an address can stand for a place in the host's list. */
#define gr_host_function(index) ((lua_CFunction)((size_t)(index) + 1))
#define gr_is_host_function(function) ((size_t)(function) <= 1 << 15)
#define gr_host_index(function) ((int)(size_t)(function) - 1)
static __attribute__((noinline)) int gr_host_entered(lua_State *L, int function);
static __attribute__((noinline)) int gr_call_host(lua_State *L, StkId function, int wanted);

/* In Rust. None of them raises. */
int gr_host_call(Vm *vm, lua_State *L, int function, int phase);
lua_Integer gr_host_sample(Vm *vm, lua_State *L, lua_Integer steps);
void gr_host_hook(Vm *vm, lua_State *L, int line, const TValue *error);
double gr_host_seconds(Vm *vm);
void gr_host_constant(Vm *vm, lua_State *L, size_t index, TValue *value);

/*
** Steps. A charge must follow from the world's history alone: never from an address, or from garbage or a cache that a
** save does not keep.
*/
static __thread lua_Integer gr_fuel;
/* The slow path is taken when gr_fuel falls to this mark: 0, or more if the profiler wants a sample sooner. */
static __thread lua_Integer gr_fuel_mark;

static void gr_check_floor(lua_State *L);
static void gr_out_of_fuel(lua_State *L, CallInfo *ci, const Instruction *pc, int at_statement);
static void gr_before_error(lua_State *L, int status);
static void gr_keep_ending(lua_State *L);

/* Charges steps and never raises, so it can be used anywhere. */
#define gr_charge(steps) ((void)(gr_fuel -= (lua_Integer)(steps)))
/* Charges steps, and may raise an error. */
#define gr_spend(L, steps) (luai_unlikely((gr_fuel -= (lua_Integer)(steps)) <= gr_fuel_mark) ? gr_check_floor(L) : (void)0)
/*
** Charges steps in the interpreter, and may also pause. Use it at the start of a statement, or with L->top at the last
** live value.
*/
#define gr_step(steps, at_statement) \
  (luai_unlikely((gr_fuel -= (steps)) <= gr_fuel_mark) ? gr_out_of_fuel(L, ci, pc, at_statement) : (void)0)

/* The `hookmask` that each thread gets when it is entered: 0, unless a debugger is watching. See debug.c. */
static __thread int gr_hook;
static int gr_trace(lua_State *L, const Instruction *pc);
static void gr_trace_error(lua_State *L, int status);

static void gr_collect(lua_State *L);
static void gr_collect_all(lua_State *L, int is_emergency);
static void *gr_allocate_again(lua_State *L, int can_collect, void *block, size_t old_size, size_t size);
int gr_make_room(lua_State *L, size_t size);
static l_noret gr_out_of_memory(lua_State *L);
static gr_inline Count gr_suspend_count(lua_State *L);
static gr_inline void gr_restore_count(lua_State *L, Count count);
static gr_inline void gr_count_short_string(lua_State *L, size_t length);
static gr_inline void gr_clear_slots(StkId first, StkId end);
static gr_inline void gr_tidy_thread(lua_State *th);
static void gr_free_spare_frames(lua_State *th);
static size_t gr_identity(lua_State *L, const TValue *value);
static int gr_replace_by_name(lua_State *L);
static gr_inline TString *gr_shared_string(global_State *g, const char *text, size_t length, unsigned int hash);
static gr_inline int gr_set_at_home(lua_State *L, Table *table, const TValue *key, const TValue *value);
static gr_inline int gr_add_field(lua_State *L, const TValue *object, const TValue *slot, const TValue *key,
                                  const TValue *value);
static gr_inline int gr_read_library(lua_State *L, const TValue *object, TString *key, StkId result);
Table *gr_record(lua_State *L, unsigned int fields);
static char *gr_repeat(char *to, const char *text, size_t length, size_t times);
static int gr_share_names(global_State *g);
static Table *gr_standard_file(lua_State *L, int index);
static void gr_list_standard_modules(lua_State *L, Table *loaded);
Table *gr_own_table(lua_State *L, int index, int create);
void gr_fill_proxy(lua_State *L, Table *proxy);
static inline int gr_read_proxy(lua_State *L, Table *proxy, const TValue *key, StkId result);

/* By Table.lsizenode. A look-up here is cheaper than a shift. */
#define GR_FOUR_MASKS(bits) (1u << (bits)) - 1, (2u << (bits)) - 1, (4u << (bits)) - 1, (8u << (bits)) - 1
static const unsigned int gr_node_masks[] = {
    GR_FOUR_MASKS(0),  GR_FOUR_MASKS(4),  GR_FOUR_MASKS(8),  GR_FOUR_MASKS(12),
    GR_FOUR_MASKS(16), GR_FOUR_MASKS(20), GR_FOUR_MASKS(24), GR_FOUR_MASKS(28)};

/* Rare paths that would make the common ones around them save more registers. */
static __attribute__((noinline)) void rehash(lua_State *L, Table *table, const TValue *key);
static __attribute__((noinline)) Node *anymainposition(const Table *table, const TValue *key);
