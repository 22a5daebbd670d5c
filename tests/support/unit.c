#include "support/unit.h"

#include <ftw.h>
#include <stdio.h>
#include <string.h>

void unit_expect_refusal(int result, const struct tfs_error *error, int code, const char *words,
                         const char *file, int line)
{
    if (result == code && strstr(error->message, words) != NULL)
        return;
    print_error("wanted error %d with \"%s\", and got %d: %s\n", code, words, result,
                result == 0 ? "success" : error->message);
    _fail(file, line);
}

uint64_t unit_random(uint64_t *seed)
{
    uint64_t mixed = *seed += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
    return mixed ^ (mixed >> 31);
}

uint64_t unit_below(uint64_t *seed, uint64_t bound)
{
    return unit_random(seed) % bound;
}

uint64_t unit_setting(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name);
    return text != NULL ? strtoull(text, NULL, 10) : otherwise;
}

/* Each seed is a test with its number in its name, so even a crash shows which one it was. */
struct unit_world *unit_world_create(size_t memory_bytes, size_t threads)
{
    struct unit_world *world = calloc(1, sizeof *world);
    if (world == NULL)
        abort();
    world->env = tfs_env_system();
    const char *parent = getenv("TMPDIR");
    snprintf(world->directory, sizeof world->directory, "%s/tabletfs-unit-XXXXXX",
             parent != NULL ? parent : P_tmpdir);
    assert_non_null(mkdtemp(world->directory));
    struct tfs_runtime_options options = {
        .env = &world->env,
        .memory_bytes = memory_bytes,
        .threads = threads,
        .scratch_directory = world->directory,
    };
    struct tfs_error error;
    OK(tfs_runtime_create(&options, &world->runtime, &error));
    return world;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

void unit_world_destroy(struct unit_world *world)
{
    enum {
        OPEN_DIRECTORIES = 8
    };
    tfs_runtime_destroy(world->runtime);
    assert_int_equal(nftw(world->directory, remove_entry, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS),
                     0);
    free(world);
}
