/* The command line: one table of commands, from which --help comes too. */
#include "cli/dump.h"
#include "cli/mount.h"
#include "cli/mountpoint.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    EXIT_USAGE = 2
};

struct arguments {
    char **operands;
    bool help;
    bool foreground;
    struct tfs_options options;
};

struct command {
    const char *name;
    const char *usage;
    int operand_count;
    bool mounts; /* it takes -f and -o */
    int (*run)(const struct arguments *arguments, struct tfs_error *error);
    const char *help;
};

static int run_mount(const struct arguments *arguments, struct tfs_error *error)
{
    return tfs_command_mount(arguments->operands[0], arguments->operands[1], arguments->foreground,
                             &arguments->options, error);
}

static int run_unmount(const struct arguments *arguments, struct tfs_error *error)
{
    return tfs_command_unmount(arguments->operands[0], error);
}

static int run_dump(const struct arguments *arguments, struct tfs_error *error)
{
    return tfs_command_dump(arguments->operands[0], error);
}

static const struct command commands[] = {
    {"mount", "SOURCE MOUNTPOINT [-f] [-o OPTION,...]", 2, true, run_mount,
     "Shows the tables of the data directory SOURCE, which is made if missing."},
    {"unmount", "MOUNTPOINT", 1, false, run_unmount,
     "Unmounts, and returns once the data directory is free."},
    {"dump", "FILE", 1, false, run_dump,
     "Prints a .metadata, .data, .cfile, manifest or log file as text."},
};

static void print_options(FILE *out)
{
    struct tfs_buffer text = {0};
    tfs_options_help(&text);
    fprintf(out, "\n-f stays in the foreground. The options after -o are:\n%s",
            text.failed ? "" : text.data);
    tfs_buffer_destroy(&text);
}

static void print_help(FILE *out)
{
    fprintf(out, "tabletfs is a column store that is used as a directory.\n\nUsage:\n");
    for (const struct command *command = commands; command < commands + TFS_COUNT(commands);
         command++)
        fprintf(out, "  tabletfs %s %s\n      %s\n", command->name, command->usage, command->help);
    fprintf(out, "  tabletfs SOURCE MOUNTPOINT -o OPTION,...\n"
                 "      Mounts, as fstab does for the type fuse.tabletfs.\n"
                 "  tabletfs --help | --version\n");
    print_options(out);
}

static void print_command_help(const struct command *command)
{
    printf("Usage: tabletfs %s %s\n\n%s\n", command->name, command->usage, command->help);
    if (command->mounts)
        print_options(stdout);
}

static int parse(const struct command *command, int count, char **words,
                 struct arguments *arguments, struct tfs_error *error)
{
    static const struct option long_options[] = {{"help", no_argument, NULL, 'h'}, {0}};
    const char *letters = command->mounts ? ":hfo:" : ":h";
    for (int letter; (letter = getopt_long(count, words, letters, long_options, NULL)) != -1;) {
        if (letter == ':')
            return tfs_fail(error, EINVAL, "-%c needs a value", optopt);
        if (letter == '?' && optopt != 0)
            return tfs_fail(error, EINVAL, "unknown option -%c", optopt);
        if (letter == '?')
            return tfs_fail(error, EINVAL, "unknown option %s", words[optind - 1]);
        if (letter == 'o')
            TFS_TRY(tfs_options_parse(&arguments->options, optarg, error));
        arguments->help |= letter == 'h';
        arguments->foreground |= letter == 'f';
    }
    arguments->operands = words + optind;
    if (!arguments->help && count - optind != command->operand_count)
        return tfs_fail(error, EINVAL, "usage: tabletfs %s %s", command->name, command->usage);
    return 0;
}

/* The first word is not an argument. */
static int run(const struct command *command, int count, char **words)
{
    struct arguments arguments = {0};
    struct tfs_error error;
    int status = EXIT_SUCCESS;
    tfs_options_init(&arguments.options);
    if (parse(command, count, words, &arguments, &error) != 0)
        status = EXIT_USAGE;
    else if (arguments.help)
        print_command_help(command);
    else if (command->run(&arguments, &error) != 0)
        status = EXIT_FAILURE;
    if (status != EXIT_SUCCESS)
        fprintf(stderr, "tabletfs: %s\n", error.message);
    tfs_options_destroy(&arguments.options);
    return status;
}

int main(int count, char **words)
{
    if (count < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(words[1], "--help") == 0 || strcmp(words[1], "-h") == 0) {
        print_help(stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(words[1], "--version") == 0) {
        puts("tabletfs " TFS_VERSION);
        return EXIT_SUCCESS;
    }
    for (size_t i = 0; i < TFS_COUNT(commands); i++) {
        if (strcmp(words[1], commands[i].name) == 0)
            return run(&commands[i], count - 1, words + 1);
    }
    /* Without the -o that fstab always gives, a mistyped command would become a data directory. */
    for (int i = 3; i < count; i++) {
        if (strncmp(words[i], "-o", 2) == 0)
            return run(&commands[0], count, words);
    }
    fprintf(stderr, "tabletfs: unknown command \"%s\"; --help lists them\n", words[1]);
    return EXIT_USAGE;
}
