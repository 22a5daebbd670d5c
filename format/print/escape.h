/* The backslash escapes of TSV and of JSON strings. */
#pragma once

#include "base/slice.h"
#include "format/syntax.h"

enum {
    TFS_MAX_ESCAPE_BYTES = 6, /* \u001f */
    TFS_MAX_HEX_CHARACTER_BYTES = 16
};

/* Writes the text with its escapes, and no quotes, and returns the end. */
char *tfs_escape(char *out, enum tfs_syntax syntax, struct tfs_slice text);

/* The same for binary, whose own \xNN is escaped in turn. */
char *tfs_escape_binary(char *out, enum tfs_syntax syntax, struct tfs_slice bytes);

/* For TSV: writes the first character as \xNN, so that no reader takes the field for a header, a
 * NULL or a byte order mark. The text is not empty. */
char *tfs_escape_first(char *out, struct tfs_slice text);

/* A whole value, as TSV or inside the quotes of JSON. These two read the slack after the text, and
 * the first may scribble on 15 bytes past its end. */
char *tfs_escape_value(char *out, enum tfs_syntax syntax, struct tfs_slice text);
size_t tfs_escaped_value_bytes(enum tfs_syntax syntax, struct tfs_slice text);

/* This reads the slack too. */
size_t tfs_escaped_binary_bytes(enum tfs_syntax syntax, struct tfs_slice bytes);
