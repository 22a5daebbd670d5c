/* What the reader and the writer of CSV agree on. */
#pragma once

/* The field that says what a line does. */
#define TFS_CSV_OPERATION_NAME "_op"

/* How a file was written. */
struct tfs_csv_dialect {
    char delimiter; /* ASCII, and not NUL, a space, a quote or a line end */
};

#define TFS_CSV_RFC_4180 ((struct tfs_csv_dialect){.delimiter = ','})
