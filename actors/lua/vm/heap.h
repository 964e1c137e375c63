/*
** A saved heap.
**
** Numbers are LEB128. The stream is: the serial counter, the main thread's serial, the registry, the metatable of
** strings, then the body of each object in the order of first mention. A first mention is the object's tag and its
** header, which is enough to allocate it; a later one is GR_SEEN and its number. Strings are all header, and equal
** ones are one object.
**
** Tables keep their exact layout, since `pairs` and `#` show it. Functions name a chunk and a place in it, so a save
** holds no bytecode. Equal worlds give equal bytes.
*/

enum {
  GR_NIL,
  GR_FALSE,
  GR_TRUE,
  GR_INTEGER,    /* zigzag */
  GR_FLOAT,      /* 8 bytes */
  GR_NULL,       /* the one light userdata */
  GR_NATIVE,     /* id of its name, 4 bytes */
  GR_MAIN,       /* the main thread */
  GR_SEEN,       /* number */
  GR_STRING,     /* length, bytes */
  GR_TABLE,      /* serial */
  GR_VIEW,       /* serial, library name */
  GR_FUNCTION,   /* serial, 0 and text and name or 1 + the chunk's place in the list, ordinal */
  GR_CLOSURE,    /* serial, id of its name */
  GR_HANDLE,     /* serial, number */
  GR_THREAD,     /* serial */
  GR_UPVALUE
};

/* A list in the C heap, which doubles as it grows. */
#define GR_LIST_OF(type) struct { type *items; size_t count, capacity; }

#define gr_reserve(list, more) \
  do { \
    if (l_unlikely((list).count + (more) > (list).capacity)) { \
      (list).capacity = 2 * ((list).count + (more)) + 256; \
      if (((list).items = realloc((list).items, (list).capacity * sizeof *(list).items)) == NULL) abort(); \
    } \
  } while (0)

#define gr_append(list, item) \
  do { \
    gr_reserve(list, 1); \
    (list).items[(list).count++] = (item); \
  } while (0)

/* The flags of a frame that mean something to a suspended thread. */
#define GR_FRAME_FLAGS (CIST_OAH | CIST_C | CIST_FRESH | CIST_YPCALL | CIST_TAIL | (7 << CIST_RECST))
