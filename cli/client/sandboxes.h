/* Creating and deleting sandboxes, for every command that does. */
#pragma once

#include "cli/client/client.h"
#include "cli/client/image.h"
#include "cli/client/lifecycle.h"
#include "cli/client/placement.h"
#include "cli/client/port_settings.h"
#include "cli/policy/options.h"
#include "paddock/v1/sandboxes.methods.h"

typedef struct shape_spec {
    cli_number vcpus, memory, disk;
} shape_spec;

typedef struct sandbox_spec {
    const char *template;
    const char *image;
    pull_spec pull;
    cli_list volumes;
    ports_spec ports;
    shape_spec shape;
    cli_pairs env, labels, tokens;
    cli_number timeout;
    lifecycle_spec lifecycle;
    policy_spec policy;
    placement_spec placement;
    cli_list budget;
    bool skip_pool;
} sandbox_spec;

/* Fills a sandbox_spec's template or image, shape, volumes, labels, tokens, budget and placement.
 */
extern const cli_option sandbox_spec_options[];
/* Its environment and timeout. */
extern const cli_option lasting_sandbox_options[];

int describe_create(const sandbox_spec *spec, pd_arena *arena,
                    Paddock__V1__CreateSandboxRequest *request, pd_error *err);

/* The response lives in `arena`, and has its sandbox. Says on a terminal when it takes long. */
int create_sandbox(client *api, const sandbox_spec *spec, pd_arena *arena,
                   Paddock__V1__CreateSandboxResponse **response, pd_error *err);

/* The response lives in `arena`, and has its sandbox. */
Paddock__V1__GetSandboxResponse *get_sandbox(client *api, const char *id, pd_arena *arena,
                                             pd_error *err);

int delete_sandbox(client *api, const char *id, bool purge, pd_error *err);
