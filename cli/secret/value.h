/* A secret's value, from wherever the user keeps it. No error repeats any of it. */
#pragma once

#include "common/base/arena.h"
#include "paddock/v1/secrets.pb-c.h"

/* With neither, it is stdin. */
typedef struct value_source {
    const char *file;
    const char *variable; /* for AWS, the prefix of the three variables */
} value_source;

Paddock__V1__SecretValue *read_secret_value(const value_source *source, bool aws, pd_arena *arena,
                                            pd_error *err);

/* For AWS: lines of a credentials file or of shell exports, or the JSON of AWS's own tools. */
Paddock__V1__SecretValue *parse_secret_value(const void *bytes, size_t length, bool aws,
                                             pd_arena *arena, pd_error *err);
