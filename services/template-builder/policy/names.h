/* Names of templates, tags and uploads. A refusal is PD_INVALID_ARGUMENT. */
#pragma once

#include "common/base/arena.h"

#define DEFAULT_TAG "default"
#define DIGEST_PREFIX "sha256:"
enum { MAX_TAGS_IN_CALL = 32 };

struct template_name {
    const char *name; /* or an id */
    const char *tag;  /* or a build's id; NULL if none was given */
};

/* "name" or "name:tag", in any letter case. */
int template_name_parse(const char *text, pd_arena *arena, struct template_name *name,
                        pd_error *err);

/* The tags in lower case, each once, with spaces between. `first` may be NULL. NULL on failure. */
char *tags_parse(const char *first, char *const *tags, size_t count, pd_arena *arena,
                 pd_error *err);

/* "sha256:" and 64 lower-case hex digits. */
bool is_digest(const char *text);

int upload_key_check(const char *key, pd_error *err);
