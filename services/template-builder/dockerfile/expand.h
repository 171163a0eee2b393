/* Variables in a Dockerfile's words: $NAME, ${NAME}, and ${NAME:-default} with its kin. */
#pragma once

#include <stdint.h>

#include "common/base/arena.h"

/* The bytes that all expansions of one recipe may write or compare. */
#define EXPANSION_BUDGET ((int64_t)(64 * PD_MIB))

struct variables {
    /* The value, or NULL if it is unset. Without this function, only the syntax is checked. */
    const char *(*get)(const void *user, const char *name);
    const void *user;
    int64_t budget;
};

/* One word, without its quotes and escapes. NULL on failure. */
const char *expand_word(const char *word, char escape, struct variables *variables, pd_arena *arena,
                        pd_error *err);

/* As a shell does in a here-document: quotes stay, and a backslash escapes only `$`, itself and a
 * line's end. No command is substituted. */
const char *expand_text(const char *text, struct variables *variables, pd_arena *arena,
                        pd_error *err);
