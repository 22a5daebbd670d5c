/* Which families the conditions on `column` leave. */
#include "column/wide.h"
#include "fs/view/terms.h"

/* Orders a name against the columns of a family: 0 if it is one of them. */
static int compare_with_family(struct tfs_slice name, struct tfs_slice prefix)
{
    name.size = TFS_MIN(name.size, prefix.size);
    return tfs_slice_compare(name, prefix);
}

static bool value_reaches(enum tfs_comparison comparison, struct tfs_slice value,
                          struct tfs_slice prefix)
{
    switch (comparison) {
    case TFS_EQUAL:
    case TFS_IN:
        return compare_with_family(value, prefix) == 0;
    case TFS_PREFIX:
        return compare_with_family(value, prefix) == 0 || compare_with_family(prefix, value) == 0;
    case TFS_LESS:
        return tfs_slice_compare(prefix, value) < 0;
    case TFS_AT_MOST:
        return tfs_slice_compare(prefix, value) <= 0;
    case TFS_GREATER:
    case TFS_AT_LEAST:
        return compare_with_family(value, prefix) <= 0;
    default:
        return true;
    }
}

bool tfs_filter_reaches_family(struct tfs_filter filter, const struct tfs_family *family)
{
    char text[TFS_MAX_FAMILY_NAME_BYTES + 1];
    struct tfs_slice prefix = {text, strlen(family->name) + 1};
    memcpy(text, family->name, prefix.size);
    text[prefix.size - 1] = ':';
    for (const struct tfs_predicate *one = filter.items; filter.count-- > 0; one++) {
        bool reaches = one->column_id != TFS_WIDE_ID(TFS_WIDE_COLUMN) || one->value_count == 0;
        for (size_t i = 0; !reaches && i < one->value_count; i++)
            reaches = value_reaches(one->comparison, one->values[i].bytes, prefix);
        if (!reaches)
            return false;
    }
    return true;
}
