/* A radix sort on the key bytes that differ between rows. Keys are mostly padding and shared
 * prefixes: two bigints make 16 bytes, of which perhaps 4 vary. Rows that tie on the chosen bytes
 * are sorted again from there on, and by comparison once they are few. */
#include "column/sort.h"

#include <stdlib.h>

enum {
    WORD_BYTES = 8,
    WINDOW_WORDS = 4, /* how far one pass looks for bytes that vary */
    WINDOW_BYTES = WINDOW_WORDS * WORD_BYTES,
    DIGIT_VALUES = 256,
    MIN_DIGIT_ROWS = 4,
    MIN_RADIX_ROWS = 96,
    MAX_LEVELS = 16 /* bounds the stack */
};

struct item {
    uint64_t digits; /* the chosen bytes; the first is the most significant */
    struct tfs_row_ref ref;
};

/* Rows whose keys, padded with zeros, share their first `depth` bytes. */
struct range {
    const struct tfs_batch *const *batches;
    struct item *items;
    struct item *spare; /* as many again */
    size_t count;
    size_t depth;
};

struct digit_choice {
    size_t count;
    size_t offsets[WORD_BYTES];
};

static struct tfs_slice key_of(const struct range *range, const struct item *item)
{
    return range->batches[item->ref.batch]->keys[item->ref.row];
}

static int compare_items(const void *left, const void *right, void *context)
{
    const struct range *range = context;
    const struct item *a = left, *b = right;
    struct tfs_slice first = key_of(range, a), second = key_of(range, b);
    size_t shared = TFS_MIN(first.size, second.size);
    int order = shared <= range->depth ? 0
                                       : memcmp(first.data + range->depth,
                                                second.data + range->depth, shared - range->depth);
    if (order != 0)
        return order;
    if (first.size != second.size)
        return TFS_ORDER(first.size, second.size);
    return TFS_ORDER(range->batches[a->ref.batch]->lines[a->ref.row],
                     range->batches[b->ref.batch]->lines[b->ref.row]);
}

static bool is_in_order(struct range *range)
{
    for (size_t i = 1; i < range->count; i++)
        if (compare_items(&range->items[i - 1], &range->items[i], range) > 0)
            return false;
    return true;
}

static inline uint64_t load_word(struct tfs_slice key, size_t offset)
{
    uint64_t word = 0;
    if (offset + WORD_BYTES <= key.size)
        memcpy(&word, key.data + offset, WORD_BYTES);
    else
        for (size_t i = offset; i < key.size; i++)
            word |= (uint64_t)(uint8_t)key.data[i] << 8 * (i - offset);
    return word;
}

/* Sets the bits in which some key differs from the first, and returns the longest key's size. */
static size_t find_differences(const struct range *range, uint64_t differences[WINDOW_WORDS])
{
    uint64_t first[WINDOW_WORDS];
    size_t depth = range->depth, longest = 0;
    for (size_t word = 0; word < WINDOW_WORDS; word++) {
        first[word] = load_word(key_of(range, &range->items[0]), depth + word * WORD_BYTES);
        differences[word] = 0;
    }
    for (size_t i = 0; i < range->count; i++) {
        struct tfs_slice key = key_of(range, &range->items[i]);
        longest = TFS_MAX(longest, key.size);
#pragma GCC unroll 4
        for (size_t word = 0; word < WINDOW_WORDS; word++)
            differences[word] |= first[word] ^ load_word(key, depth + word * WORD_BYTES);
    }
    return longest;
}

/* Picks the next bytes that vary, and moves `depth` past them. It picks none if the keys end. */
static struct digit_choice choose_digits(struct range *range)
{
    struct digit_choice choice = {0};
    for (size_t longest = SIZE_MAX; choice.count == 0 && range->depth < longest;) {
        uint64_t differences[WINDOW_WORDS];
        longest = find_differences(range, differences);
        const uint8_t *varies = (const uint8_t *)differences;
        for (size_t i = 0; i < WINDOW_BYTES && choice.count < WORD_BYTES; i++, range->depth++)
            if (varies[i] != 0)
                choice.offsets[choice.count++] = range->depth;
    }
    return choice;
}

static void read_digits(const struct range *range, const struct digit_choice *choice)
{
    for (size_t i = 0; i < range->count; i++) {
        struct tfs_slice key = key_of(range, &range->items[i]);
        uint64_t digits = 0;
        for (size_t digit = 0; digit < choice->count; digit++) {
            size_t offset = choice->offsets[digit];
            digits = digits << 8 | (offset < key.size ? (uint8_t)key.data[offset] : 0);
        }
        range->items[i].digits = digits;
    }
}

static void distribute(const struct item *from, struct item *to, size_t count, size_t shift)
{
    size_t next[DIGIT_VALUES] = {0};
    for (size_t i = 0; i < count; i++)
        next[(uint8_t)(from[i].digits >> shift)]++;
    for (size_t value = 0, start = 0; value < DIGIT_VALUES; value++) {
        size_t size = next[value];
        next[value] = start;
        start += size;
    }
    for (size_t i = 0; i < count; i++)
        to[next[(uint8_t)(from[i].digits >> shift)]++] = from[i];
}

static void insert_by_digits(struct item *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct item item = items[i];
        size_t place = i;
        for (; place > 0 && items[place - 1].digits > item.digits; place--)
            items[place] = items[place - 1];
        items[place] = item;
    }
}

/* It is stable, so equal keys that came in line order need no more work. */
static void sort_by_digits(const struct range *range, size_t digit_count)
{
    if (range->count < MIN_RADIX_ROWS) {
        insert_by_digits(range->items, range->count);
        return;
    }
    struct item *sides[] = {range->items, range->spare};
    for (size_t digit = 0; digit < digit_count; digit++)
        distribute(sides[digit % 2], sides[1 - digit % 2], range->count, 8 * digit);
    if (digit_count % 2 == 1)
        memcpy(range->items, range->spare, range->count * sizeof *range->items);
}

static void sort_range(struct range range, unsigned level)
{
    if (is_in_order(&range))
        return;
    struct digit_choice choice = {0};
    if (range.count >= MIN_DIGIT_ROWS && level < MAX_LEVELS)
        choice = choose_digits(&range);
    if (choice.count == 0) {
        qsort_r(range.items, range.count, sizeof *range.items, compare_items, &range);
        return;
    }
    read_digits(&range, &choice);
    sort_by_digits(&range, choice.count);
    for (size_t start = 0, end = 1; start < range.count; start = end++) {
        while (end < range.count && range.items[end].digits == range.items[start].digits)
            end++;
        if (end - start > 1)
            sort_range((struct range){range.batches, range.items + start, range.spare, end - start,
                                      range.depth},
                       level + 1);
    }
}

int tfs_rows_sort(const struct tfs_batch *const *batches, struct tfs_row_ref *refs, size_t count,
                  struct tfs_error *error)
{
    if (count < 2)
        return 0;
    struct item *items = reallocarray(NULL, count, 2 * sizeof *items);
    if (items == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < count; i++)
        items[i] = (struct item){0, refs[i]};
    sort_range((struct range){batches, items, items + count, count, 0}, 0);
    for (size_t i = 0; i < count; i++)
        refs[i] = items[i].ref;
    free(items);
    return 0;
}
