/* A policy as a command line gives it. */
#pragma once

#include "cli/frame/command.h"
#include "cli/policy/file.h"
#include "paddock/v1/sandboxes.pb-c.h"

typedef struct policy_spec {
    const char *file;
    cli_list allow;
    cli_list secrets;
    cli_list tools;
} policy_spec;

/* For commands that create a sandbox, and --allow alone for others. */
extern const cli_option policy_options[], allow_option[];

/* The file's policy, or else `base`, or else an empty one, with the options added. */
Paddock__V1__NetworkPolicy *describe_policy(const policy_spec *spec, file_kind kind,
                                            Paddock__V1__NetworkPolicy *base, pd_arena *arena,
                                            pd_error *err);

/* Sets the request's policy, and the variables of --secret VAR=NAME. */
int describe_network(const policy_spec *spec, Paddock__V1__CreateSandboxRequest *request,
                     pd_arena *arena, pd_error *err);
