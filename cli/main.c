/* The command line: one table of commands, from which --help comes too. */
#include "cli/check.h"
#include "cli/dump.h"
#include "cli/load.h"
#include "cli/mount.h"
#include "cli/mountpoint.h"
#include "cli/serve.h"
#include "cli/status.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    EXIT_USAGE = 2
};

struct arguments {
    char **operands;
    size_t operand_count;
    enum tfs_load_mode load_mode;
    bool help;
    bool foreground;
    const char *listen, *masters;
    struct tfs_options options;
};

struct command {
    const char *name;
    const char *usage;
    int operand_count;   /* negative for at least that many */
    const char *letters; /* of the options that it takes, besides h */
    int (*run)(const struct arguments *arguments, struct tfs_error *error);
    const char *help;
};

static int run_mount(const struct arguments *arguments, struct tfs_error *error)
{
    return tfs_command_mount(arguments->operands[0], arguments->operands[1], arguments->foreground,
                             &arguments->options, error);
}

static int run_serve(const struct arguments *arguments, struct tfs_error *error)
{
    return tfs_command_serve(arguments->operands[0], arguments->listen, arguments->masters,
                             &arguments->options, error);
}

static int run_unmount(const struct arguments *arguments, struct tfs_error *error)
{
    return tfs_command_unmount(arguments->operands[0], error);
}

static int run_status(const struct arguments *arguments, struct tfs_error *error)
{
    return tfs_command_status(arguments->operands[0], error);
}

static int run_load(const struct arguments *arguments, struct tfs_error *error)
{
    size_t files = arguments->operand_count - 1;
    return tfs_command_load(arguments->operands, files, arguments->operands[files],
                            arguments->load_mode, error);
}

static int run_check(const struct arguments *arguments, struct tfs_error *error)
{
    return tfs_command_check(arguments->operands[0], error);
}

static int run_dump(const struct arguments *arguments, struct tfs_error *error)
{
    return tfs_command_dump(arguments->operands[0], error);
}

static const struct command commands[] = {
    {"mount", "SOURCE MOUNTPOINT [-f] [-o OPTION,...]", 2, "fo", run_mount,
     "Shows the tables of SOURCE: a data directory, made if missing, or HOST:PORT,... of masters."},
    {"unmount", "MOUNTPOINT", 1, "", run_unmount,
     "Unmounts, and returns once the data directory is free."},
    {"serve", "DIR --listen HOST:PORT --masters A,B,C [--key-file FILE] [-o OPTION,...]", 1, "olmk",
     run_serve,
     "Runs one node of a cluster, in the foreground. It is a master if it is among the masters."},
    {"status", "MOUNTPOINT", 1, "", run_status,
     "Shows the servers, the tables and their health. It exits with 1 if something is wrong."},
    {"load", "FILE... TABLE_DIR [--upsert | --replace]", -2, "ur", run_load,
     "Writes CSV, TSV or JSON Lines files to a table as one batch. - is standard input."},
    {"check", "DIR", 1, "", run_check,
     "Verifies the data directory of a stopped node. It exits with 1 if something is damaged."},
    {"dump", "FILE", 1, "", run_dump,
     "Prints a .metadata, .data, .cfile, manifest or log file as text."},
};

static void print_options(FILE *out)
{
    struct tfs_buffer text = {0};
    tfs_options_help(&text);
    fprintf(out, "\nA mount with -f stays in the foreground. The options after -o are:\n%s",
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
    if (strchr(command->letters, 'o') != NULL)
        print_options(stdout);
}

/* Only --help has a letter that may be typed. */
static const struct option long_options[] = {
    {"help", no_argument, NULL, 'h'},
    {"listen", required_argument, NULL, 'l'},
    {"masters", required_argument, NULL, 'm'},
    {"key-file", required_argument, NULL, 'k'},
    {"upsert", no_argument, NULL, 'u'},
    {"replace", no_argument, NULL, 'r'},
    {0},
};

static int take_option(int letter, struct arguments *arguments, struct tfs_error *error)
{
    arguments->help |= letter == 'h';
    arguments->foreground |= letter == 'f';
    if (letter == 'u' || letter == 'r') {
        if (arguments->load_mode != TFS_LOAD_INSERT)
            return tfs_fail(error, EINVAL, "give only one of --upsert and --replace");
        arguments->load_mode = letter == 'u' ? TFS_LOAD_UPSERT : TFS_LOAD_REPLACE;
    }
    if (letter == 'l')
        arguments->listen = optarg;
    if (letter == 'm')
        arguments->masters = optarg;
    if (letter == 'k')
        return tfs_options_set(&arguments->options, "key_file", optarg, error);
    return letter == 'o' ? tfs_options_parse(&arguments->options, optarg, error) : 0;
}

static int parse(const struct command *command, int count, char **words,
                 struct arguments *arguments, struct tfs_error *error)
{
    for (int letter, at = -1;
         (letter = getopt_long(count, words, ":hfo:", long_options, &at)) != -1; at = -1) {
        if (letter == ':')
            return tfs_fail(error, EINVAL, "%s needs a value", words[optind - 1]);
        if (letter == '?' && optopt == 0)
            return tfs_fail(error, EINVAL, "unknown option %s", words[optind - 1]);
        bool taken = letter == 'h' || strchr(command->letters, letter) != NULL;
        if (!taken && at >= 0)
            return tfs_fail(error, EINVAL, "unknown option --%s", long_options[at].name);
        if (!taken)
            return tfs_fail(error, EINVAL, "unknown option -%c", letter == '?' ? optopt : letter);
        TFS_TRY(take_option(letter, arguments, error));
    }
    arguments->operands = words + optind;
    int given = count - optind;
    int wanted = command->operand_count;
    arguments->operand_count = (size_t)given;
    bool complete = (wanted < 0 ? given >= -wanted : given == wanted) &&
                    (strchr(command->letters, 'l') == NULL ||
                     (arguments->listen != NULL && arguments->masters != NULL));
    if (!arguments->help && !complete)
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
