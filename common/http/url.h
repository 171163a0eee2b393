/* The parts of URLs. Results live in `arena`. */
#pragma once

#include "common/base/arena.h"
#include "common/base/buffer.h"

/* Decodes %XX in `length` bytes; with `form`, '+' is a space too. A broken escape or a NUL is
 * PD_INVALID_ARGUMENT. The result need not be UTF-8. */
int pd_url_decode(const char *text, size_t length, bool form, pd_arena *arena, char **decoded,
                  pd_error *err);

/* Appends `text`, with every byte but letters, digits and those in `keep` as %XX. */
void pd_url_encode(pd_buffer *out, const char *text, const char *keep);

typedef struct pd_url_path {
    char **segments;
    size_t count;
} pd_url_path;

/* Splits at '/' and then decodes: "/a/b%2Fc" gives "a" and "b/c". Empty segments are left out. */
int pd_url_parse_path(const char *path, pd_arena *arena, pd_url_path *parsed, pd_error *err);

typedef struct pd_url_parameter {
    char *name;
    char *value; /* empty if there is no '=' */
} pd_url_parameter;

typedef struct pd_url_query {
    pd_url_parameter *parameters; /* in order, repeats included */
    size_t count;
} pd_url_query;

int pd_url_parse_query(const char *query, pd_arena *arena, pd_url_query *parsed, pd_error *err);

/* The first value of `name`, or NULL. */
const char *pd_url_query_get(const pd_url_query *query, const char *name);

/* Splits "host", "host:port" or "[IPv6]:port". `host` has no brackets; `port` is -1 if absent. */
int pd_url_parse_authority(const char *authority, pd_arena *arena, char **host, int *port,
                           pd_error *err);
