/* Policy files, as docs/network.md describes them. Errors give the file, the line and the cause. */
#pragma once

#include "common/base/arena.h"
#include "common/base/buffer.h"
#include "paddock/v1/network.pb-c.h"

typedef enum file_kind { FILE_OF_SANDBOX, FILE_OF_CEILING, FILE_OF_RULE_SET } file_kind;

typedef struct policy_file {
    Paddock__V1__NetworkPolicy *policy; /* in normal form */
    char *description;                  /* a rule set's, or NULL */
} policy_file;

/* "-" is stdin. */
int read_policy_file(const char *path, file_kind kind, pd_arena *arena, policy_file *out,
                     pd_error *err);
int parse_policy_file(const char *path, const void *text, size_t length, file_kind kind,
                      pd_arena *arena, policy_file *out, pd_error *err);

/* Append YAML that reads back with the same meaning, and is safe on a terminal. */
void write_policy(pd_buffer *out, const Paddock__V1__NetworkPolicy *policy);
void write_rule_set(pd_buffer *out, const Paddock__V1__RuleSet *set);

/* To stdout. */
void print_policy(const Paddock__V1__NetworkPolicy *policy);
