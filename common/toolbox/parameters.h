/* A tool's parameters. One table gives both its JSON schema and the check of its arguments. */
#pragma once

#include "common/json/json.h"

typedef enum parameter_type {
    PARAMETER_TEXT,
    PARAMETER_NUMBER, /* whole, from `min` to `max` */
    PARAMETER_FLAG,
    PARAMETER_TEXTS,
    PARAMETER_MAP, /* of texts */
} parameter_type;

typedef struct parameter {
    const char *name; /* NULL ends a table */
    parameter_type type;
    const char *description;
    bool required;
    uint64_t min, max;
    bool sets_policy; /* it does not exist where the policy is fixed */
} parameter;

json_t *parameters_schema(const parameter *table, bool policy_is_fixed);

/* An argument that is null counts as absent, and is removed. The error is for the model to read. */
int parameters_check(const parameter *table, bool policy_is_fixed, json_t *arguments,
                     pd_error *err);
