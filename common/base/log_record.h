/* Log lines with named values, for programs to read. */
#pragma once

#include "common/base/log.h"

typedef struct pd_log_field {
    const char *name;  /* NULL ends a list */
    const char *value; /* a field without one is left out */
} pd_log_field;

/* In JSON each field is a member. In text it is name=value, between quotes if it needs them.
 * `fields` may be NULL. */
void pd_log_record(pd_log_level level, const char *message, const pd_log_field *fields);
