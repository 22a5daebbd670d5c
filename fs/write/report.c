#include "fs/write/report.h"

static const char *outcome(const struct tfs_sink *sink, int code)
{
    /* A time-out may leave that open, and says so itself. */
    if (code == ETIMEDOUT)
        return "";
    return tfs_sink_is_stream(sink) ? "; nothing was written after the stream's last commit"
                                    : "; nothing was written";
}

void tfs_report_describe(const struct tfs_sink *sink, const struct tfs_error *cause,
                         struct tfs_error *out)
{
    const char *hints = tfs_error_hints(cause);
    tfs_error_set(out, cause->code, "%.*s%s%s", (int)(hints - cause->message), cause->message,
                  outcome(sink, cause->code), hints);
    tfs_file_names_explain(sink->files, out);
}

int tfs_report_refusal(const struct tfs_sink *sink, const struct tfs_caller *caller,
                       bool made_table, const struct tfs_error *cause)
{
    struct tfs_client *client = sink->fs->client;
    const struct tfs_table *table = NULL;
    struct tfs_error error;
    struct tfs_error ignored;
    tfs_report_describe(sink, cause, &error);
    bool drops = made_table && tfs_client_get(client, sink->table_id, &table, &ignored) == 0 &&
                 table->schema == NULL && table->key_clause[0] == '\0';
    if (drops && strstr(error.message, "with/") != NULL)
        tfs_error_hint(&error,
                       "to give one, mkdir the table and copy to TABLE/with/OPTION/rows.csv");
    int code = tfs_fs_refuse(sink->fs, sink->table_id, caller, &error);
    if (drops)
        tfs_client_drop(client, table, false, &ignored);
    tfs_table_release(table);
    return code;
}
