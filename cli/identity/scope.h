/* A scope as a command line gives it, and as people read it. */
#pragma once

#include "cli/frame/output.h"
#include "cli/policy/options.h"
#include "paddock/v1/scope.pb-c.h"

typedef struct scope_spec {
    policy_spec ceiling;
    cli_list secrets, volumes, tool_servers, audiences;
} scope_spec;

extern const cli_option scope_options[];

/* Whether any of those options was given. */
bool scope_is_given(const scope_spec *spec);

Paddock__V1__Scope *describe_scope(const scope_spec *spec, pd_arena *arena, pd_error *err);

/* Adds rows of two columns. */
void show_scope(cli_table *table, const Paddock__V1__Scope *scope, pd_arena *arena);
