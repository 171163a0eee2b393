/* A Dockerfile's text as instructions: directives, comments, continued lines and here-documents. */
#pragma once

#include "services/template-builder/dockerfile/recipe.h"

struct lines {
    char *rest;      /* NULL at the end */
    unsigned number; /* of the last line that was taken */
    char escape;
    pd_arena *arena;
};

/* Takes UTF-8 as any editor saves it, and reads the directives at its top. */
int lines_open(struct lines *lines, const void *data, size_t length, pd_arena *arena,
               pd_error *err);

/* The next instruction on one line, with the number of its first. NULL at the end. */
const char *lines_next(struct lines *lines, unsigned *number);

/* Whether `text` starts with a word like <<NAME. If so, `*end` is what follows that word.
 * `escape` is the one by which the caller splits words. */
bool heredoc_opens(const char *text, char escape, pd_arena *arena, struct heredoc *heredoc,
                   const char **end);

/* Takes the lines up to the one that ends the here-document, as its body. */
int lines_take_heredoc(struct lines *lines, struct heredoc *heredoc, pd_error *err);
