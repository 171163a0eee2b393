/* How to make a template's disk: stages of steps, from a Dockerfile or from a list.
 *
 * Variables depend on each stage's base, so a recipe holds its words as they were written, and the
 * walk expands them (steps/walk.h). All of a recipe lives in one arena. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/base/arena.h"
#include "paddock/v1/templates.pb-c.h"

#define RECIPE_MAX_TEXT PD_MIB
enum { RECIPE_MAX_STAGES = 64, RECIPE_MAX_STEPS = 1000 };

/* How FROM and COPY --from name a template instead of an image. */
#define RECIPE_TEMPLATE_PREFIX "template://"

/* A list of text, with NULL after it unless it is empty. */
struct words {
    const char **items;
    size_t count;
};

void words_add(struct words *words, const char *word, pd_arena *arena);

struct heredoc {
    const char *name;
    const char *body;
    bool expands; /* its name was not quoted */
};

enum step_kind {
    STEP_FROM,
    STEP_ARG,
    STEP_ENV,
    STEP_WORKDIR,
    STEP_USER,
    STEP_SHELL,
    STEP_RUN,
    STEP_COPY,
    STEP_CMD,
    STEP_ENTRYPOINT,
    STEP_HEALTHCHECK,
    STEP_LABEL,
    STEP_EXPOSE,
    STEP_NOTE, /* VOLUME and the like, which mean nothing to a sandbox */
};

struct step {
    enum step_kind kind;
    unsigned number; /* from 1, through all stages; 0 for a FROM and the ARGs before the first */
    unsigned line;   /* 0 for a step from the list, whose words have no quotes or escapes */
    const char *text;
    bool skip_cache; /* the cache is passed over from here on */

    /* FROM: the base. ARG: NAME or NAME=default. ENV, LABEL: names and values in turn. COPY: the
     * sources, then the destination. RUN, CMD, ENTRYPOINT, HEALTHCHECK: argv, or one command for
     * the shell. */
    struct words words;
    bool for_shell;

    /* Each of these may be NULL. */
    const char *platform; /* FROM */
    const char *user;     /* RUN: for this step alone. COPY: the owner */
    const char *script;   /* RUN: a program's text, run in place of `words` */
    const char *mode;     /* COPY */
    const char *from;     /* COPY: a stage's name or index, or a base */
    const char *upload;   /* COPY: in place of the recipe's context */

    bool creates;             /* USER: if it is missing */
    bool unpacks;             /* COPY: archives are unpacked, as by ADD */
    bool is_add;              /* COPY */
    struct heredoc *heredocs; /* COPY: further sources */
    size_t heredoc_count;
};

struct stage {
    const char *name;   /* in lower case, or NULL */
    struct step *steps; /* the first is its FROM */
    size_t step_count;
};

struct recipe {
    const Paddock__V1__Recipe *given;
    char escape;
    struct step *globals; /* the ARGs before the first FROM */
    size_t global_count;
    struct stage *stages;
    size_t stage_count;   /* the last is the one to build */
    unsigned step_count;  /* the highest number */
    struct words uploads; /* the keys of the contexts that it names */
};

/* Reads and checks all that can be checked without a base. It is quick, and the result borrows
 * `given`. NULL on failure, with reason RECIPE_INVALID and the line or the step. */
struct recipe *recipe_read(const Paddock__V1__Recipe *given, pd_arena *arena, pd_error *err);

/* The stage among the first `limit` that has this name, in any letter case, or NULL. */
const struct stage *recipe_find_stage(const struct recipe *recipe, size_t limit, const char *name);
