/* The rules of a .dockerignore file. */
#pragma once

#include "common/base/arena.h"

/* Zeroed rules exclude nothing. */
typedef struct ignore_rules {
    struct ignore_rule *last;
    bool has_exceptions; /* so something below an excluded folder may be wanted */
} ignore_rules;

/* Takes one line of the file, without white space around it. */
int ignore_add(ignore_rules *rules, const char *line, pd_error *err);
int ignore_read(ignore_rules *rules, const char *path, pd_error *err);
void ignore_done(ignore_rules *rules);

/* `path` is relative to the context, as in "src/main.c". */
bool ignore_excludes(const ignore_rules *rules, const char *path);
