/* Containers in the C heap, for the collector, the saver and the loader. They do not count as an actor's memory. */

/* A list that doubles as it grows. */
#define GR_LIST_OF(type) struct { type *items; size_t count, capacity; }

#define gr_reserve(list, more) \
  do { \
    if (l_unlikely((list).count + (more) > (list).capacity)) { \
      (list).capacity = 2 * ((list).count + (more)) + 100; \
      if (((list).items = realloc((list).items, (list).capacity * sizeof *(list).items)) == NULL) abort(); \
    } \
  } while (0)

#define gr_append(list, item) \
  do { \
    gr_reserve(list, 1); \
    (list).items[(list).count++] = (item); \
  } while (0)

/* Numbers objects from 0, in the order in which they are added. Long string constants with equal text are one object. */
typedef struct ObjectSet {
  GR_LIST_OF(GCObject *) objects;
  unsigned int *slots; /* open addressing: 1 + an object's number, or 0 */
  size_t slot_count;
} ObjectSet;

#define gr_is_long_constant(object) ((object)->tt == LUA_VLNGSTR && gr_is_from_file(object))

static gr_inline int gr_same_object(GCObject *a, GCObject *b, int is_constant) {
  return a == b || (is_constant && gr_is_long_constant(a) && tsslen(gco2ts(a)) == tsslen(gco2ts(b)) &&
                    memcmp(getstr(gco2ts(a)), getstr(gco2ts(b)), tsslen(gco2ts(a))) == 0);
}

static gr_inline unsigned int *gr_slot_of(ObjectSet *set, GCObject *object) {
  int is_constant = gr_is_long_constant(object);
  size_t key = is_constant ? luaS_hashlongstr(gco2ts(object)) : (size_t)object;
  for (size_t place = (key * 0x9e3779b97f4a7c15u) >> 32;; place++) {
    unsigned int *slot = &set->slots[place & (set->slot_count - 1)];
    if (*slot == 0 || gr_same_object(set->objects.items[*slot - 1], object, is_constant)) return slot;
  }
}

static void gr_grow_set(ObjectSet *set) {
  set->slot_count = set->slot_count ? set->slot_count * 4 : 256;
  free(set->slots);
  if ((set->slots = calloc(set->slot_count, sizeof *set->slots)) == NULL) abort();
  for (size_t i = 0; i < set->objects.count; i++) *gr_slot_of(set, set->objects.items[i]) = (unsigned int)i + 1;
}

/* Gives the object's number, and says whether it had to be added. */
static gr_inline int gr_add_object(ObjectSet *set, GCObject *object, size_t *number) {
  unsigned int *slot;
  if (l_unlikely(2 * set->objects.count >= set->slot_count)) gr_grow_set(set);
  slot = gr_slot_of(set, object);
  if (*slot != 0) return *number = *slot - 1, 0;
  *number = set->objects.count;
  gr_append(set->objects, object);
  *slot = (unsigned int)set->objects.count;
  return 1;
}

static void gr_free_set(ObjectSet *set) { free(set->objects.items), free(set->slots); }
