/* A program's settings, from one table. Later sources win: defaults, the YAML files that `--config`
 * names, the environment, flags.
 *
 * The key `tls.ca_file` is `tls: {ca_file: ...}` in the file, PADDOCK_TLS_CA_FILE in the
 * environment and `--tls-ca-file` as a flag. An unknown key or flag is an error that suggests the
 * right one. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "common/base/arena.h"

typedef enum pd_option_type {
    PD_OPTION_TEXT,      /* const char *; NULL if it is unset or empty */
    PD_OPTION_BOOL,      /* bool */
    PD_OPTION_NUMBER,    /* uint64_t */
    PD_OPTION_DURATION,  /* int64_t, in milliseconds */
    PD_OPTION_MEBIBYTES, /* uint64_t */
    PD_OPTION_CHOICE,    /* an enum or int: the index in `choices` */
} pd_option_type;

typedef struct pd_option {
    const char *key; /* NULL ends a table */
    pd_option_type type;
    size_t offset; /* of the value in the settings struct */
    const char *help;
    const char *fallback; /* the default, as a user would write it; NULL leaves zero */
    bool required;
    uint64_t min, max;          /* for numbers, durations and sizes; a `max` of 0 means none */
    const char *const *choices; /* ended by NULL */
} pd_option;

/* A table, and the zeroed struct that it fills. */
typedef struct pd_option_group {
    const pd_option *options;
    void *settings;
} pd_option_group;

/* Fills the groups' structs; text lives in `arena`. `argv` holds flags only, without the program's
 * name. Errors name the file and line, the variable or the flag. */
int pd_config_load(const pd_option_group *groups, size_t group_count, int argc, char *const *argv,
                   pd_arena *arena, pd_error *err);

/* Reads some settings of another program: fills the group with its defaults, and then from the YAML
 * file, whose other keys it ignores. `path` may be NULL. */
int pd_config_pick(pd_option_group group, const char *path, pd_arena *arena, pd_error *err);

/* Lists every option with its default. */
void pd_config_print_help(FILE *out, const pd_option_group *groups, size_t group_count);

/* The items of a setting that lists them between commas or spaces. `list` may be NULL. */
char **pd_config_split(const char *list, size_t *count, pd_arena *arena);
