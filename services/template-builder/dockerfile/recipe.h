/* How to make a template's disk: stages of steps, from a Dockerfile, a list, or both.
 *
 * Variables depend on each stage's base, so steps hold their words as they were written, and the
 * walk expands them (steps/walk.h). All of a recipe lives in one arena. */
#pragma once

#include <stdbool.h>

#include "paddock/v1/templates.pb-c.h"
#include "services/template-builder/dockerfile/words.h"

#define RECIPE_MAX_TEXT PD_MIB
enum { RECIPE_MAX_STAGES = 64, RECIPE_MAX_STEPS = 1000, RECIPE_MAX_WORDS = 1000 };

struct heredoc {
    const char *name;
    const char *body;
    bool expands; /* its name was not quoted */
    bool strips_tabs;
};

/* What a stage starts from, or a COPY reads. At most one is set. */
struct source {
    const struct stage *stage;
    const Paddock__V1__ImageSource *image;
    const char *template;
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
    Paddock__V1__BuildPhase phase; /* 0 unless it is a listed step that is to have no number */
    unsigned number;  /* from 1, through all stages; 0 for a FROM and the ARGs before the first */
    unsigned line;    /* 0 for a step from the list, whose words have no quotes or escapes */
    const char *text; /* for people: one line, cut short if it is long */
    bool is_quiet;    /* the log does not name it */
    bool skip_cache;

    /* ARG: NAME or NAME=default. ENV, LABEL: names and values in turn. COPY: the sources, then the
     * destination. RUN, CMD, ENTRYPOINT, HEALTHCHECK: argv, or one command for the shell. */
    struct words words;
    bool for_shell;

    /* Each of these may be NULL. */
    const char *from;     /* FROM, COPY: the source as it was written */
    const char *platform; /* FROM */
    const char *user;     /* RUN: for this step alone. COPY: the owner */
    const char *script;   /* RUN: a program's text, to run in place of `words` */
    const char *mode;     /* COPY */
    const char *upload;   /* COPY: its context */

    struct source source;     /* FROM, COPY */
    bool creates;             /* USER: if it is missing */
    bool is_add;              /* COPY */
    bool unpacks;             /* COPY: archives among the sources */
    struct heredoc *heredocs; /* COPY: further sources */
    size_t heredoc_count;
    /* RUN: each as the COPY of one source to its target, or of none for an empty folder. */
    struct step *mounts;
    size_t mount_count;
};

struct stage {
    const char *name;   /* or NULL */
    struct step *steps; /* the first is its FROM */
    size_t step_count;
};

struct recipe {
    const Paddock__V1__Recipe *given;
    char escape;
    struct stage preamble; /* the ARGs before the first FROM */
    struct words globals;  /* their values, as NAME=value */
    struct stage *stages;
    size_t stage_count;   /* the last is the one to build */
    unsigned step_count;  /* the highest number */
    struct words uploads; /* the keys of the contexts that it reads */
};

/* Reads and checks all that can be checked without a base. It is quick, and the result borrows
 * `given`. NULL on failure, with reason RECIPE_INVALID and the line or the step. */
struct recipe *recipe_read(const Paddock__V1__Recipe *given, pd_arena *arena, pd_error *err);

void stage_add(struct stage *stage, const struct step *step, pd_arena *arena);

/* `text` in the form of step.text. */
const char *step_summary(const char *text, pd_arena *arena);

/* Which part of its build it is. */
Paddock__V1__BuildPhase step_phase(const struct step *step);

/* Fails for what ADD would fetch from the network. */
int step_check_local(const struct step *step, const char *source, pd_error *err);

/* The stage that has this name, in any letter case, or NULL. */
const struct stage *recipe_find_stage(const struct recipe *recipe, const char *name);
