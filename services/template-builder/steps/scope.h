/* A stage as it goes along: its disk, its config and its variables. */
#pragma once

#include "services/template-builder/dockerfile/expand.h"
#include "services/template-builder/steps/walk.h"

struct scope {
    const struct recipe *recipe;
    pd_arena *arena;
    struct disk disk;       /* with a config of its own */
    struct words arguments; /* NAME=value */
    struct variables variables;
    const struct step *step; /* the one at hand */

    bool skips_cache;
    bool has_command; /* the recipe gave it an ENTRYPOINT or a CMD */
    bool has_own_cmd; /* this stage did */
    struct words healthcheck;
};

/* `parent` is the stage that `base` came from, or NULL. */
struct scope *scope_new(const struct recipe *recipe, const struct disk *base,
                        const struct scope *parent, pd_arena *arena);

/* A word of the step at hand, with its variables expanded. NULL on failure. */
const char *scope_expand(struct scope *scope, const char *word, pd_error *err);

/* The clean absolute form of a path in the step at hand. */
const char *scope_locate(const struct scope *scope, const char *path);

const char *scope_user(const struct scope *scope);

/* Whom the RUN at hand runs as. */
const char *scope_runner(const struct scope *scope);

/* A step's command, for the shell or not. */
struct words scope_argv(const struct scope *scope, const struct step *step);

/* Does to the config and the variables what the step at hand does. */
int scope_apply(struct scope *scope, pd_error *err);

/* Settles the config's start and ready commands. */
void scope_finish(struct scope *scope);
