#include "column/coded.h"

#include "column/text/quoting.h"

enum {
    SLOT_BITS = 8 /* sparse, because each collision is a mispredicted branch */
};

/* A value with zeros after it, which compares with no call and no branch. */
struct label {
    tfs_sixteen_bytes halves[2];
    size_t size;
};

_Static_assert(sizeof(tfs_sixteen_bytes[2]) == TFS_MAX_CODED_BYTES, "a label holds any value");

struct code_book {
    size_t count;
    struct label labels[TFS_MAX_CODES];
    uint8_t slots[1 << SLOT_BITS]; /* a hash table of codes plus 1 */
};

/* It reads the slack after the value. */
static inline struct label label_of(struct tfs_slice value)
{
    static const char nothing[TFS_MAX_CODED_BYTES];
    const char *data = value.size > 0 ? value.data : nothing;
    tfs_sixteen_bytes first, second;
    memcpy(&first, data, sizeof first);
    memcpy(&second, value.size > sizeof first ? data + sizeof first : data, sizeof second);
    first &= tfs_bytes_within(value.size);
    second &= tfs_bytes_within(value.size - TFS_MIN(value.size, sizeof first));
    return (struct label){{first, second}, value.size};
}

static inline bool labels_equal(const struct label *a, const struct label *b)
{
    return a->size == b->size &&
           !tfs_any_byte_set((a->halves[0] ^ b->halves[0]) | (a->halves[1] ^ b->halves[1]));
}

static inline size_t first_slot(const struct label *label)
{
    tfs_sixteen_bytes mixed = label->halves[0] ^ label->halves[1];
    uint64_t words[2];
    memcpy(words, &mixed, sizeof words);
    return (words[0] + words[1]) * 0x9e3779b97f4a7c15 >> (64 - SLOT_BITS);
}

/* False if the value is new, and the book cannot take it. */
static inline bool find_code(struct code_book *book, struct tfs_slice value, uint8_t *code)
{
    struct label label = label_of(value);
    size_t slot = first_slot(&label);
    while (book->slots[slot] != 0 && !labels_equal(&book->labels[book->slots[slot] - 1], &label))
        slot = (slot + 1) % TFS_COUNT(book->slots);
    if (book->slots[slot] == 0) {
        if (book->count == TFS_MAX_CODES)
            return false;
        book->labels[book->count++] = label;
        book->slots[slot] = (uint8_t)book->count;
    }
    *code = book->slots[slot] - 1;
    return true;
}

static bool sizes_suit(const struct tfs_slice *values, size_t rows)
{
    size_t total = 0;
    for (size_t row = 0; row < rows; row++) {
        if (values[row].size > TFS_MAX_CODED_BYTES)
            return false;
        total += values[row].size;
    }
    return total > 2 * rows;
}

/* After a sort, each value is a cache miss. Those overlap here, as they would not in the search. */
static inline __attribute__((always_inline)) void prefetch(const struct tfs_slice *values,
                                                           size_t rows)
{
    for (size_t row = 0; row < rows; row++) {
        if (values[row].size > 0) {
            __builtin_prefetch(values[row].data);
            __builtin_prefetch(values[row].data + sizeof(tfs_sixteen_bytes));
        }
    }
}

bool tfs_coded_encode(struct tfs_buffer *out, const struct tfs_slice *values, size_t rows)
{
    enum {
        MAX_LIST_BYTES = 2 + TFS_MAX_CODES * (1 + TFS_MAX_CODED_BYTES)
    };
    if (!sizes_suit(values, rows))
        return false;
    /* The codes wait in the buffer's spare room, after a gap for the list. */
    char *next = tfs_buffer_reserve(out, MAX_LIST_BYTES + rows);
    if (next == NULL)
        return false;
    uint8_t *codes = (uint8_t *)next + MAX_LIST_BYTES;
    prefetch(values, rows);
    struct code_book book = {0};
    for (size_t row = 0; row < rows; row++) {
        if (!find_code(&book, values[row], &codes[row]))
            return false;
    }
    *next++ = (char)TFS_CODED_MARK;
    *next++ = (char)book.count;
    for (size_t code = 0; code < book.count; code++) {
        const struct label *label = &book.labels[code];
        *next++ = (char)label->size;
        next = mempcpy(next, label->halves, label->size);
    }
    memmove(next, codes, rows);
    out->size = (size_t)(next + rows - out->data);
    return true;
}

int tfs_coded_decode(struct tfs_cursor *cursor, struct tfs_slice *values, size_t rows,
                     struct tfs_arena *arena, struct tfs_error *error)
{
    struct tfs_slice list[TFS_MAX_CODES];
    tfs_cursor_u8(cursor);
    size_t count = tfs_cursor_u8(cursor);
    cursor->failed |= count > TFS_MAX_CODES;
    for (size_t code = 0; code < count && !cursor->failed; code++) {
        list[code] = tfs_cursor_bytes(cursor, tfs_cursor_u8(cursor));
        cursor->failed |= list[code].size > TFS_MAX_CODED_BYTES;
        if (!tfs_arena_keep(arena, &list[code]))
            return tfs_no_memory(error);
    }
    struct tfs_slice codes = tfs_cursor_bytes(cursor, rows);
    for (size_t row = 0; row < codes.size; row++) {
        uint8_t code = (uint8_t)codes.data[row];
        if (code >= count) {
            cursor->failed = true;
            break;
        }
        values[row] = list[code];
    }
    return 0;
}
