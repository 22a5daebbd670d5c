#include "column/names.h"

#include <stdlib.h>
#include <utf8proc.h>

enum {
    /* Folding turns one character into at most four. */
    MAX_FOLDED_POINTS = 4 * TFS_MAX_COLUMN_NAME_CHARACTERS,
    MAX_UTF8_BYTES = 4,
    SHOWN_CHARACTERS = 40
};

static const char *const reserved_names[] = {"_row", "_op", "_version"};

struct folding {
    utf8proc_int32_t points[MAX_FOLDED_POINTS];
    struct tfs_slice result;
};

static bool is_space(utf8proc_int32_t point)
{
    return point < 0x80 ? point == '\t' || point == ' '
                        : utf8proc_category(point) == UTF8PROC_CATEGORY_ZS;
}

/* Gives the number of points, or a negative error. The first line of every batch comes this way. */
static utf8proc_ssize_t decompose(struct tfs_slice name, utf8proc_int32_t *points)
{
    size_t size = 0;
    for (; size < name.size && size < MAX_FOLDED_POINTS && (uint8_t)name.data[size] < 0x80;
         size++) {
        uint8_t byte = (uint8_t)name.data[size];
        points[size] = byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte;
    }
    if (size == name.size)
        return (utf8proc_ssize_t)size;
    return utf8proc_decompose((const utf8proc_uint8_t *)name.data, (utf8proc_ssize_t)name.size,
                              points, MAX_FOLDED_POINTS, UTF8PROC_DECOMPOSE | UTF8PROC_CASEFOLD);
}

/* False if the text is not UTF-8, or is too long to be a name. */
static bool fold(struct tfs_slice name, struct folding *folding)
{
    if (name.size > (size_t)MAX_FOLDED_POINTS * MAX_UTF8_BYTES)
        return false;
    utf8proc_ssize_t end = decompose(name, folding->points);
    if (end < 0 || end > MAX_FOLDED_POINTS)
        return false;
    utf8proc_ssize_t start = 0;
    while (start < end && is_space(folding->points[start]))
        start++;
    while (start < end && is_space(folding->points[end - 1]))
        end--;
    folding->result = (struct tfs_slice){(const char *)(folding->points + start),
                                         (size_t)(end - start) * sizeof folding->points[0]};
    return true;
}

/* The bytes of the first `characters` characters. */
static size_t prefix_bytes(const char *text, size_t characters)
{
    size_t size = 0;
    for (; text[size] != '\0'; size++)
        if ((text[size] & 0xc0) != 0x80 && characters-- == 0)
            break;
    return size;
}

int tfs_name_check(const char *name, struct tfs_error *error)
{
    if (name[prefix_bytes(name, TFS_MAX_COLUMN_NAME_CHARACTERS)] != '\0')
        return tfs_fail(error, EINVAL, "the column name \"%.*s...\" is longer than %d characters",
                        (int)prefix_bytes(name, SHOWN_CHARACTERS), name,
                        TFS_MAX_COLUMN_NAME_CHARACTERS);
    struct folding folded, reserved;
    if (!fold(tfs_slice_of(name), &folded))
        return tfs_fail(error, EINVAL, "a column name is not UTF-8");
    if (folded.result.size == 0)
        return tfs_fail(error, EINVAL, "a column name is empty");
    for (size_t i = 0; i < TFS_COUNT(reserved_names); i++)
        if (fold(tfs_slice_of(reserved_names[i]), &reserved) &&
            tfs_slice_equal(folded.result, reserved.result))
            return tfs_fail(error, EINVAL, "the column name \"%s\" is reserved", name);
    return 0;
}

static int compare_names(const void *left, const void *right)
{
    const struct tfs_name *a = left, *b = right;
    int order = tfs_slice_compare(a->folded, b->folded);
    return order != 0 ? order : TFS_ORDER(a->column, b->column);
}

int tfs_names_index(const struct tfs_column *columns, size_t count, struct tfs_arena *arena,
                    const struct tfs_name **out, struct tfs_error *error)
{
    struct tfs_name *names = TFS_ARENA_NEW(arena, struct tfs_name, count);
    if (names == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        struct folding folding;
        if (!fold(tfs_slice_of(columns[i].name), &folding))
            return tfs_fail(error, EINVAL, "the name of column %zu is not UTF-8", i + 1);
        names[i] = (struct tfs_name){folding.result, &columns[i]};
        if (!tfs_arena_keep(arena, &names[i].folded))
            return tfs_no_memory(error);
    }
    qsort(names, count, sizeof *names, compare_names);
    *out = names;
    return 0;
}

int tfs_names_check_distinct(const struct tfs_name *names, size_t count, struct tfs_error *error)
{
    for (size_t i = 1; i < count; i++)
        if (tfs_slice_equal(names[i - 1].folded, names[i].folded))
            return tfs_fail(error, EINVAL, "the column name \"%s\" repeats \"%s\"",
                            names[i].column->name, names[i - 1].column->name);
    return 0;
}

const struct tfs_column *tfs_names_find(const struct tfs_name *names, size_t count,
                                        struct tfs_slice name)
{
    struct folding wanted;
    if (!fold(name, &wanted))
        return NULL;
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (tfs_slice_compare(names[middle].folded, wanted.result) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    const struct tfs_column *found = NULL;
    for (size_t i = low; i < count && tfs_slice_equal(names[i].folded, wanted.result); i++)
        if (found == NULL || tfs_slice_equal(tfs_slice_of(names[i].column->name), name))
            found = names[i].column;
    return found;
}
