/* The options with which `up` and `doctor` change what a fleet remembers. */
#pragma once

#include "cli/fleet/fleet.h"
#include "cli/frame/command.h"

enum { MAX_POOL_SIZE = 256 };

typedef struct fleet_options {
    cli_number runtime;
    bool no_emulation;
    bool allow_emulation;
    const char *images_dir;
    cli_number hosts;
    cli_number replicas;
    cli_number pool_size;
    cli_number port;
    const char *address;
} fleet_options;

/* Those that decide what the machine must have, and the rest. Both fill a fleet_options. */
extern const cli_option machine_options[];
extern const cli_option size_options[];

/* Lays the options that were given, and $PADDOCK_FIRECRACKER, over the fleet's settings. */
int fleet_apply_options(fleet *f, const fleet_options *options, pd_error *err);

/* The first option whose value differs between the two, or NULL. */
const char *changed_option(const fleet_settings *before, const fleet_settings *after);
