/* What follows a writer's refusal. */
#pragma once

#include "fs/write/sink.h"

/* Puts the refusal in `errors`, with what became of the lines, and returns its errno. `caller` may
 * be NULL. With `made_table`, the table was made for this file, and goes if it is still bare. */
int tfs_report_refusal(const struct tfs_sink *sink, const struct tfs_caller *caller,
                       bool made_table, const struct tfs_error *cause);

/* The refusal as `errors` has it, without the time and the table. */
void tfs_report_describe(const struct tfs_sink *sink, const struct tfs_error *cause,
                         struct tfs_error *out);

static inline bool tfs_sink_is_stream(const struct tfs_sink *sink)
{
    return sink->view->with.every_us != 0 && sink->target->type->commit_lines != NULL;
}
