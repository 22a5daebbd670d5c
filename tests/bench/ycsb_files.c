/* Each operation opens, uses and closes one file of a table. */
#include "driver.h"
#include "ycsb.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static void read_file(const char *path, struct lines *lines)
{
    int file = open(path, O_RDONLY);
    require(file >= 0, path);
    ssize_t size;
    while ((size = read(file, lines->bytes + lines->size, sizeof lines->bytes - lines->size)) > 0)
        lines->size += (size_t)size;
    require(size == 0 && close(file) == 0, path);
}

static void write_file(const char *path, const char *bytes, size_t size)
{
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
    require(file >= 0 && write(file, bytes, size) == (ssize_t)size && close(file) == 0, path);
}

static void read_record(void *table, const struct operation *operation, struct lines *lines)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/row/%s.json", (char *)table, operation->key.bytes);
    read_file(path, lines);
}

static void update(void *table, const struct operation *operation, struct lines *lines)
{
    (void)lines;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/row/%s/%s", (char *)table, operation->key.bytes,
             column_of(operation->field).bytes);
    write_file(path, operation->values[operation->field].bytes, VALUE_BYTES);
}

static void scan(void *table, const struct operation *operation, struct lines *lines)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/where/row.gte.%s/limit/%u/rows.jsonl", (char *)table,
             operation->key.bytes, operation->records);
    read_file(path, lines);
}

static void insert(void *table, const struct operation *operation, struct lines *lines)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/row/%s.json", (char *)table, operation->key.bytes);
    for (unsigned i = 0; i < FIELDS; i++)
        add_cell(lines, operation->key.bytes, column_of(i).bytes, operation->values[i].bytes);
    write_file(path, lines->bytes, lines->size);
}

static void *open_table(const char *path)
{
    char *table = strdup(path);
    require(table != NULL, path);
    return table;
}

const struct store ROW_FILES = {
    open_table,
    {[READ] = read_record, [UPDATE] = update, [SCAN] = scan, [INSERT] = insert},
    free,
};
