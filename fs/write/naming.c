#include "fs/write/naming.h"

#include "column/names.h"
#include "format/sql/sql.h"

#include <stdio.h>

struct derived {
    char text[4 * TFS_MAX_COLUMN_NAME_CHARACTERS + 16];
};

static struct derived name_for_place(size_t field)
{
    struct derived name;
    snprintf(name.text, sizeof name.text, "column%zu", field + 1);
    return name;
}

/* `repeats` counts the names that have been tried for this one. */
static struct derived next_name(const char *name, uint16_t *repeats)
{
    struct derived next;
    snprintf(next.text, sizeof next.text, "%s_%u", name, ++*repeats + 1U);
    return next;
}

struct match {
    const struct tfs_csv_layout *layout;
    bool taken[TFS_MAX_COLUMNS + 1];
    uint16_t repeats[TFS_MAX_COLUMNS + 1];
};

/* That column, or if it is taken, the first free one for its repeats. */
static int32_t take_column(struct match *match, int32_t first)
{
    int32_t target = first;
    while (target >= 0 && match->taken[target]) {
        const char *name = match->layout->schema->columns[first].name;
        struct derived next = next_name(name, &match->repeats[first]);
        target = tfs_layout_target(match->layout, tfs_slice_of(next.text));
    }
    if (target >= 0)
        match->taken[target] = true;
    return target;
}

static int refuse_repeat(struct tfs_slice name, struct tfs_error *error)
{
    return tfs_fail(error, EINVAL, "the header repeats the column %s", tfs_text_excerpt(name).text);
}

/* The names that are written come first, so that none is lost to a derived one. */
static int match_written(struct match *match, const struct tfs_csv_record *header, int32_t *targets,
                         struct tfs_error *error)
{
    const struct tfs_csv_layout *layout = match->layout;
    size_t operations = 0;
    for (size_t i = 0; i < header->field_count; i++) {
        struct tfs_slice name = header->fields[i];
        int32_t target = tfs_layout_target(layout, name);
        bool derived = tfs_text_trim(name).size == 0 || (target >= 0 && match->taken[target]);
        targets[i] = derived ? TFS_CSV_EMPTY : take_column(match, target);
        if (targets[i] == TFS_CSV_IGNORED &&
            !(layout->operation == TFS_DELETE && tfs_layout_deletes_ignore_names(layout)))
            return tfs_layout_refuse_name(layout, name, error);
        if (target == TFS_CSV_OPERATION && operations++ > 0)
            return refuse_repeat(name, error);
    }
    if (layout->operation == 0 && operations == 0)
        return tfs_fail(error, EINVAL, "the header needs %s, which says what each line does",
                        TFS_CSV_OPERATION_NAME);
    return 0;
}

int tfs_match_names(const struct tfs_csv_layout *layout, const struct tfs_csv_record *header,
                    int32_t *targets, struct tfs_error *error)
{
    struct match match = {.layout = layout};
    TFS_TRY(match_written(&match, header, targets, error));
    for (size_t i = 0; i < header->field_count; i++) {
        if (targets[i] != TFS_CSV_EMPTY)
            continue;
        bool blank = tfs_text_trim(header->fields[i]).size == 0;
        struct derived placed = name_for_place(i);
        struct tfs_slice name = blank ? tfs_slice_of(placed.text) : header->fields[i];
        targets[i] = take_column(&match, tfs_layout_target(layout, name));
        if (targets[i] < 0 && !blank)
            return refuse_repeat(name, error);
        if (targets[i] < 0 && layout->operation != TFS_DELETE)
            targets[i] = TFS_CSV_EMPTY;
    }
    return 0;
}

struct draft {
    struct tfs_arena arena;
    struct tfs_column *columns; /* under their own names, or those of their places */
    bool *blank;
    size_t count;
};

static int add_column(struct draft *draft, struct tfs_slice name, size_t field,
                      struct tfs_error *error)
{
    struct derived placed = name_for_place(field);
    if (draft->count == TFS_MAX_COLUMNS)
        return tfs_fail(error, EINVAL, "it has more than the limit of %d columns", TFS_MAX_COLUMNS);
    if (memchr(name.data, '\0', name.size) != NULL)
        return tfs_fail(error, EINVAL, "the name %s holds a NUL", tfs_text_excerpt(name).text);
    draft->blank[draft->count] = name.size == 0;
    if (name.size == 0)
        name = tfs_slice_of(placed.text);
    else if (tfs_text_is_word(name, "_version"))
        name = tfs_slice_of("_version_2");
    const char *kept = tfs_arena_string(&draft->arena, name);
    if (kept == NULL)
        return tfs_no_memory(error);
    draft->columns[draft->count++] =
        (struct tfs_column){.name = kept, .type.kind = TFS_TEXT, .default_value.state = TFS_NULL};
    return tfs_name_check(kept, error);
}

/* For each column, the one that keeps their name: the first of those where it is written. */
static void find_keepers(const struct draft *draft, const struct tfs_name *names, size_t *keepers)
{
    for (size_t start = 0, end; start < draft->count; start = end) {
        size_t keeper = (size_t)(names[start].column - draft->columns);
        for (end = start;
             end < draft->count && tfs_slice_equal(names[end].folded, names[start].folded); end++) {
            if (draft->blank[keeper])
                keeper = (size_t)(names[end].column - draft->columns);
        }
        for (size_t i = start; i < end; i++)
            keepers[names[i].column - draft->columns] = keeper;
    }
}

static int settle_repeats(struct draft *draft, bool merge, struct tfs_error *error)
{
    const struct tfs_name *names;
    struct tfs_column *settled = TFS_ARENA_NEW(&draft->arena, struct tfs_column, draft->count);
    size_t *keepers = TFS_ARENA_NEW(&draft->arena, size_t, draft->count);
    uint16_t *repeats = TFS_ARENA_NEW(&draft->arena, uint16_t, draft->count);
    if (settled == NULL || keepers == NULL || repeats == NULL)
        return tfs_no_memory(error);
    TFS_TRY(tfs_names_index(draft->columns, draft->count, &draft->arena, &names, error));
    find_keepers(draft, names, keepers);
    size_t count = 0;
    for (size_t i = 0; i < draft->count; i++) {
        settled[count] = draft->columns[i];
        while (keepers[i] != i && !merge &&
               tfs_names_find(names, draft->count, tfs_slice_of(settled[count].name)) != NULL) {
            struct derived next = next_name(draft->columns[i].name, &repeats[keepers[i]]);
            settled[count].name = tfs_arena_string(&draft->arena, tfs_slice_of(next.text));
            if (settled[count].name == NULL)
                return tfs_no_memory(error);
        }
        count += keepers[i] == i || !merge;
    }
    draft->columns = settled;
    draft->count = count;
    return 0;
}

static int make_schema(struct draft *draft, const char *key_clause, const struct tfs_schema **out,
                       struct tfs_error *error)
{
    struct tfs_key_names wanted = {0};
    const struct tfs_name *names;
    bool incomplete;
    if (key_clause[0] != '\0')
        TFS_TRY(tfs_sql_parse_key(tfs_slice_of(key_clause), &draft->arena, &wanted, &incomplete,
                                  error));
    uint32_t *key = TFS_ARENA_NEW(&draft->arena, uint32_t, wanted.count);
    if (key == NULL)
        return tfs_no_memory(error);
    TFS_TRY(tfs_names_index(draft->columns, draft->count, &draft->arena, &names, error));
    for (size_t i = 0; i < wanted.count; i++) {
        struct tfs_slice name = tfs_slice_of(wanted.items[i]);
        const struct tfs_column *column = tfs_names_find(names, draft->count, name);
        if (column == NULL)
            return tfs_fail(error, EINVAL,
                            "there is no column %s, which schema.sql names as the key",
                            tfs_text_excerpt(name).text);
        key[i] = (uint32_t)(column - draft->columns);
    }
    struct tfs_table_settings settings = {.history_us = TFS_DEFAULT_HISTORY_US};
    return tfs_schema_create(draft->columns, draft->count, key, wanted.count, settings, out, error);
}

int tfs_name_columns(const struct tfs_slice *names, size_t count, bool merge,
                     const char *key_clause, const struct tfs_schema **out, struct tfs_error *error)
{
    struct draft draft = {0};
    draft.columns = TFS_ARENA_NEW(&draft.arena, struct tfs_column, count);
    draft.blank = TFS_ARENA_NEW(&draft.arena, bool, count);
    int code = draft.columns == NULL || draft.blank == NULL ? tfs_no_memory(error) : 0;
    for (size_t i = 0; code == 0 && i < count; i++) {
        struct tfs_slice name = tfs_text_trim(names[i]);
        if (!tfs_is_operation_name(name) && !tfs_text_is_word(name, "_row"))
            code = add_column(&draft, name, i, error);
    }
    if (code == 0)
        code = settle_repeats(&draft, merge, error);
    if (code == 0)
        code = make_schema(&draft, key_clause, out, error);
    tfs_arena_destroy(&draft.arena);
    return code;
}
