/* A schema's families as bytes. docs/storage-format.md draws the layout. */
#include "column/family.h"

static void put_retention(struct tfs_buffer *out, struct tfs_retention keep)
{
    tfs_buffer_put_varint(out, keep.versions);
    tfs_buffer_put_varint(out, keep.min_versions);
    tfs_buffer_put_varint(out, (uint64_t)keep.ttl_us);
}

void tfs_families_encode(struct tfs_buffer *out, const struct tfs_schema *schema)
{
    tfs_buffer_put_varint(out, schema->next_family_id);
    tfs_buffer_put_varint(out, schema->family_count);
    for (size_t i = 0; i < schema->family_count; i++) {
        const struct tfs_family *family = &schema->families[i];
        tfs_buffer_put_varint(out, family->id);
        tfs_buffer_put_slice(out, tfs_slice_of(family->name));
        tfs_buffer_put_varint(out, family->added_in);
        tfs_buffer_put_varint(out, family->compression);
        put_retention(out, family->keep);
        tfs_buffer_put_varint(out, family->era_count);
        for (size_t era = 0; era < family->era_count; era++) {
            put_retention(out, family->eras[era].keep);
            tfs_buffer_put_varint(out, family->eras[era].ended_in);
            tfs_buffer_put_varint(out, family->eras[era].ended_us);
        }
    }
}

static struct tfs_retention get_retention(struct tfs_cursor *cursor)
{
    struct tfs_retention keep = {.versions = (uint32_t)tfs_cursor_up_to(cursor, UINT32_MAX)};
    keep.min_versions = (uint32_t)tfs_cursor_up_to(cursor, UINT32_MAX);
    keep.ttl_us = (int64_t)tfs_cursor_up_to(cursor, INT64_MAX);
    return keep;
}

static int get_family(struct tfs_cursor *cursor, struct tfs_arena *arena, struct tfs_family *family,
                      struct tfs_error *error)
{
    family->id = (uint32_t)tfs_cursor_up_to(cursor, UINT32_MAX);
    family->name = tfs_arena_string(arena, tfs_cursor_slice(cursor));
    family->added_in = (uint32_t)tfs_cursor_up_to(cursor, UINT32_MAX);
    family->compression = tfs_cursor_up_to(cursor, TFS_COMPRESSION_ZSTD);
    family->keep = get_retention(cursor);
    family->era_count = tfs_cursor_up_to(cursor, TFS_MAX_FAMILY_ERAS);
    struct tfs_family_era *eras = TFS_ARENA_NEW(arena, struct tfs_family_era, family->era_count);
    if (eras == NULL || family->name == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < family->era_count; i++) {
        eras[i].keep = get_retention(cursor);
        eras[i].ended_in = (uint32_t)tfs_cursor_up_to(cursor, UINT32_MAX);
        eras[i].ended_us = tfs_cursor_varint(cursor);
    }
    family->eras = eras;
    return 0;
}

int tfs_families_decode(struct tfs_cursor *cursor, struct tfs_schema *draft,
                        struct tfs_error *error)
{
    draft->next_family_id = (uint32_t)tfs_cursor_up_to(cursor, UINT32_MAX);
    draft->family_count = tfs_cursor_up_to(cursor, TFS_MAX_FAMILIES);
    struct tfs_family *families =
        TFS_ARENA_NEW(&draft->arena, struct tfs_family, draft->family_count);
    if (families == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < draft->family_count; i++)
        TFS_TRY(get_family(cursor, &draft->arena, &families[i], error));
    draft->families = families;
    return 0;
}
