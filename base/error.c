#include "base/error.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

void tfs_error_set(struct tfs_error *error, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->code = code;
}

void tfs_error_prefix(struct tfs_error *error, const char *format, ...)
{
    struct tfs_error cause = *error;
    char context[TFS_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    tfs_error_set(error, cause.code, "%s: %s", context, cause.message);
}

static const char hint_opening[] = " (hint: ";

const char *tfs_error_hints(const struct tfs_error *error)
{
    const char *end = strchr(error->message, '\0');
    const char *last = end;
    for (const char *at = error->message; (at = strstr(at, hint_opening)) != NULL; at++)
        last = at;
    return last != end && end[-1] == ')' ? last : end;
}

void tfs_error_hint(struct tfs_error *error, const char *format, ...)
{
    struct tfs_error cause = *error;
    char hint[TFS_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(hint, sizeof hint, format, arguments);
    va_end(arguments);
    bool first = *tfs_error_hints(&cause) == '\0';
    tfs_error_set(error, cause.code, "%.*s%s%s)", (int)strlen(cause.message) - !first,
                  cause.message, first ? hint_opening : "; ", hint);
}
