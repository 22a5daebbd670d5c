/* The env's disk, with messages that name the file. */
#pragma once

#include "base/buffer.h"
#include "base/env.h"

#include <limits.h>

struct tfs_path {
    char text[PATH_MAX];
};

/* ENAMETOOLONG if it does not fit. */
int tfs_path_format(struct tfs_path *path, struct tfs_error *error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Safe from any thread. The calls mean what those of struct tfs_env do. */
struct tfs_file;

int tfs_file_open(struct tfs_env *env, const char *path, enum tfs_open_mode mode,
                  struct tfs_file **out, struct tfs_error *error);
void tfs_file_close(struct tfs_file *file);
/* EIO if the file ends first. */
int tfs_file_read(struct tfs_file *file, uint64_t offset, void *data, size_t size,
                  struct tfs_error *error);
int tfs_file_write(struct tfs_file *file, uint64_t offset, const void *data, size_t size,
                   struct tfs_error *error);
int tfs_file_sync(struct tfs_file *file, struct tfs_error *error);
void tfs_file_write_back(struct tfs_file *file, uint64_t offset, uint64_t size);
int tfs_file_size(struct tfs_file *file, uint64_t *size, struct tfs_error *error);
int tfs_file_truncate(struct tfs_file *file, uint64_t size, struct tfs_error *error);
int tfs_file_punch(struct tfs_file *file, uint64_t offset, uint64_t size, struct tfs_error *error);
int tfs_file_claim(struct tfs_file *file, struct tfs_error *error);

/* Appends the whole file to `out`. */
int tfs_file_load(struct tfs_env *env, const char *path, struct tfs_buffer *out,
                  struct tfs_error *error);

/* Durably gives `path` these bytes, by way of PATH.tmp. After a crash or EIO it holds either the
 * old bytes or the new, and after any other failure the old. */
int tfs_file_replace(struct tfs_env *env, const char *path, struct tfs_slice bytes,
                     struct tfs_error *error);

/* A missing file is no failure. The removal is durable once the directory is synced. */
int tfs_file_remove(struct tfs_env *env, const char *path, struct tfs_error *error);

/* Durably makes a directory and those above it, unless they exist. */
int tfs_directory_make(struct tfs_env *env, const char *path, struct tfs_error *error);
int tfs_directory_sync(struct tfs_env *env, const char *path, struct tfs_error *error);

/* The N of every file named N`suffix`, ascending. The caller frees `*numbers`. */
int tfs_directory_numbers(struct tfs_env *env, const char *path, const char *suffix,
                          uint64_t **numbers, size_t *count, struct tfs_error *error);
