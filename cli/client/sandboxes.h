/* Creating and deleting sandboxes, for every command that does. */
#pragma once

#include "cli/client/client.h"
#include "paddock/v1/sandboxes.methods.h"

typedef struct sandbox_spec {
    const char *template;
    cli_number vcpus, memory, disk;
    cli_pairs env, labels;
    cli_number timeout;
    bool skip_pool;
} sandbox_spec;

/* Fills a sandbox_spec's template, shape and labels. */
extern const cli_option sandbox_spec_options[];

/* The response lives in `arena`, and has its sandbox. Says on a terminal when it takes long. */
int create_sandbox(client *api, const sandbox_spec *spec, pd_arena *arena,
                   Paddock__V1__CreateSandboxResponse **response, pd_error *err);

int delete_sandbox(client *api, const char *id, pd_error *err);

/* Adds the pairs to the map field `field`. */
void put_pairs(ProtobufCMessage *message, const char *field, cli_pairs pairs, pd_arena *arena);
