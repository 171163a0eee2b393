/* What a command is: a row of a table, with tables of options. */
#pragma once

#include <stdint.h>

#include "common/base/arena.h"

/* A number whose absence means something, such as "as last time" or "the server's default". */
typedef struct cli_number {
    bool given;
    uint64_t value;
} cli_number;

typedef struct cli_pair {
    const char *key;
    const char *value;
} cli_pair;

typedef struct cli_pairs {
    size_t count;
    cli_pair *items;
} cli_pairs;

typedef struct cli_list {
    size_t count;
    char **items;
} cli_list;

typedef enum cli_option_type {
    CLI_FLAG,      /* bool */
    CLI_TEXT,      /* const char *; NULL if it is absent */
    CLI_NUMBER,    /* cli_number */
    CLI_DURATION,  /* cli_number, in milliseconds */
    CLI_TIME,      /* cli_number, in microseconds since the epoch: see parse_bound */
    CLI_MEBIBYTES, /* cli_number */
    CLI_CHOICE,    /* cli_number: the index in `choices` */
    CLI_PAIRS,     /* cli_pairs: KEY=VALUE, any number of times */
    CLI_LIST,      /* cli_list: text, any number of times */
} cli_option_type;

typedef struct cli_option {
    const char *name;  /* "--hosts"; NULL ends a table */
    const char *value; /* what help calls the value: "N" */
    cli_option_type type;
    size_t offset; /* of the value in the group's struct */
    const char *help;
    char letter;                /* of the short form, or 0 */
    uint64_t min, max;          /* a `max` of 0 means none */
    const char *const *choices; /* ended by NULL */
} cli_option;

typedef struct cli_option_group {
    const cli_option *options;
    size_t offset; /* of the group's struct in the command's settings */
} cli_option_group;

/* One use of a command. */
typedef struct cli_call {
    const struct cli_command *const *commands; /* all of the program's; ended by NULL */
    bool help;
    bool json;
    const char *state_dir; /* as given by --state-dir, or NULL */
    void *settings;
    char **operands; /* ended by NULL */
    size_t operand_count;
    pd_arena *arena; /* lasts as long as the call */
    int exit_code;   /* a command may set it, whether it succeeds or fails */
} cli_call;

enum { CLI_MAX_GROUPS = 6 };

enum {
    CLI_EXIT_FAILURE = 1,
    CLI_EXIT_USAGE = 2,
    CLI_EXIT_OFFER_FILES = 3, /* of --complete */
    /* For commands that pass on a program's exit code; timeout(1) and env(1) use the same. */
    CLI_EXIT_TIMED_OUT = 124,
    CLI_EXIT_NOT_RUN = 125,
    CLI_EXIT_NOT_FOUND = 127,
    CLI_EXIT_SIGNAL_BASE = 128,
};

typedef struct cli_command {
    const char *name; /* one word or two: "up", "sandbox create" */
    const char *summary;
    const char *details;  /* may be NULL */
    const char *operands; /* as help shows them; may be NULL */
    const char *example;
    size_t min_operands, max_operands;
    /* The last of the `min_operands` names a program, and all that follows belongs to it. */
    bool takes_program;
    cli_option_group groups[CLI_MAX_GROUPS];
    size_t settings_size;
    int (*run)(cli_call *call, pd_error *err);
} cli_command;

/* Fails a command whose arguments parse, but make no sense together. */
static inline int cli_misuse(cli_call *call, const char *message, pd_error *err)
{
    call->exit_code = CLI_EXIT_USAGE;
    return pd_fail(err, PD_INVALID_ARGUMENT, "%s", message);
}

/* The options of every command. They fill the cli_call itself. */
extern const cli_option cli_common_options[];
