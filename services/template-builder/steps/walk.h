/* Carries out a recipe: expands each step, looks it up in the cache, and else runs it in a sandbox.
 * Only the stages that the last one needs are built. It blocks, on any thread but the loop's. */
#pragma once

#include "services/template-builder/dockerfile/recipe.h"
#include "services/template-builder/steps/guest.h"

struct disk {
    const char *id; /* the host's own name for it, which never stands for other contents */
    Paddock__V1__TemplateConfig *config;
    const char *origin; /* of its base, for Build.origin */
};

enum step_outcome {
    STEP_BEGUN,   /* it is about to run in a sandbox */
    STEP_RAN,     /* after STEP_BEGUN */
    STEP_CACHED,  /* its result was in the cache */
    STEP_APPLIED, /* it needs no sandbox, like ENV; or it is a FROM, whose base is sought next */
};

/* What a walk needs of the builder. Results go into `arena`. A key is 64 hex digits that cover the
 * disk before a step and all that the step does. */
struct walk_host {
    void *user;
    const char *scratch; /* a folder for nameless files */

    /* Of an image, or else of a template's name with any tag. The reference "scratch" is an empty
     * disk. An image that a Dockerfile names has no credentials: they are in the recipe's map. */
    int (*find_base)(void *user, const Paddock__V1__ImageSource *image, const char *template,
                     pd_arena *arena, struct disk *base, pd_error *err);
    /* 1 with `disk_id`, or 0 if the cache has no such key. */
    int (*find_cached)(void *user, const char *key, pd_arena *arena, const char **disk_id,
                       pd_error *err);
    /* Starts a sandbox on a copy of a disk, as root and with no variables: each command brings its
     * own. A walk has at most two at a time, and closes each. */
    struct guest *(*open_sandbox)(void *user, const char *disk_id, pd_error *err);
    /* Saves the sandbox's disk, and caches it in place of any other with the key. It runs on. */
    int (*save_sandbox)(void *user, struct guest *guest, const char *key, pd_arena *arena,
                        const char **disk_id, pd_error *err);
    void (*close_sandbox)(void *user, struct guest *guest);
    /* A descriptor from which to read an upload to its end, or -1. The walk closes it. */
    int (*open_upload)(void *user, const char *key, pd_error *err);

    void (*report)(void *user, const struct step *step, enum step_outcome outcome);
    guest_output *output; /* of the step that has begun */
    const _Atomic bool *interrupted;
};

/* `result` gets a config whose start_argv and ready_argv are settled. On failure, `failure` is
 * filled as well as `err`, and their message names the step. */
int recipe_walk(const struct recipe *recipe, const struct walk_host *host, pd_arena *arena,
                struct disk *result, Paddock__V1__BuildFailure **failure, pd_error *err);
