#include "fs/refusals.h"

#include "base/monitor.h"

#include <stdlib.h>
#include <time.h>
#include <utf8proc.h>

struct line {
    uint64_t table_id;
    struct tfs_buffer text;
};

struct tfs_refusals {
    struct tfs_monitor monitor; /* guards the rest */
    size_t oldest;
    struct line ring[TFS_MAX_REFUSALS];
};

int tfs_refusals_create(struct tfs_env *env, struct tfs_refusals **out, struct tfs_error *error)
{
    *out = calloc(1, sizeof **out);
    if (*out == NULL)
        return tfs_no_memory(error);
    tfs_monitor_init(&(*out)->monitor, env);
    return 0;
}

void tfs_refusals_destroy(struct tfs_refusals *refusals)
{
    for (size_t i = 0; refusals != NULL && i < TFS_MAX_REFUSALS; i++)
        tfs_buffer_destroy(&refusals->ring[i].text);
    free(refusals);
}

/* Messages quote their input, which must neither forge a line nor drive a terminal. */
void tfs_put_escaped(struct tfs_buffer *out, const char *text)
{
    while (*text != '\0') {
        utf8proc_int32_t character = 0;
        utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)text, -1, &character);
        if (size > 0 && utf8proc_category(character) != UTF8PROC_CATEGORY_CC) {
            tfs_buffer_put(out, text, (size_t)size);
            text += size;
        } else {
            tfs_buffer_printf(out, "\\x%02x", (unsigned char)*text++);
        }
    }
}

static void put_time(struct tfs_buffer *out, int64_t wall_us)
{
    time_t seconds = wall_us / TFS_SECOND_US;
    struct tm parts;
    char text[64];
    tfs_buffer_put(out, text, strftime(text, sizeof text, "%F %T+00 ", gmtime_r(&seconds, &parts)));
}

void tfs_refusals_add(struct tfs_refusals *refusals, const struct tfs_table *table,
                      const struct tfs_caller *caller, const char *message)
{
    struct tfs_env *env = refusals->monitor.env;
    struct line line = {.table_id = table == NULL ? 0 : table->id};
    put_time(&line.text, env->wall_us(env));
    if (table != NULL) {
        tfs_put_escaped(&line.text, table->name);
        tfs_buffer_printf(&line.text, ": ");
    }
    tfs_put_escaped(&line.text, message);
    tfs_buffer_put_u8(&line.text, '\n');
    if (line.text.failed) {
        tfs_buffer_destroy(&line.text);
        return;
    }
    if (caller != NULL)
        tfs_caller_tell(caller, tfs_buffer_slice(&line.text));

    tfs_lock(&refusals->monitor);
    tfs_buffer_destroy(&refusals->ring[refusals->oldest].text);
    refusals->ring[refusals->oldest] = line;
    refusals->oldest = (refusals->oldest + 1) % TFS_MAX_REFUSALS;
    tfs_unlock(&refusals->monitor);
}

uint64_t tfs_refusals_print(struct tfs_refusals *refusals, uint64_t table_id,
                            struct tfs_buffer *out)
{
    uint64_t size = 0;
    tfs_lock(&refusals->monitor);
    for (size_t i = 0; i < TFS_MAX_REFUSALS; i++) {
        const struct line *line = &refusals->ring[(refusals->oldest + i) % TFS_MAX_REFUSALS];
        if (line->text.size == 0 || (table_id != 0 && line->table_id != table_id))
            continue;
        size += line->text.size;
        if (out != NULL)
            tfs_buffer_put(out, line->text.data, line->text.size);
    }
    tfs_unlock(&refusals->monitor);
    return size;
}
