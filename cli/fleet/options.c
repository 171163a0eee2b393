#include "cli/fleet/options.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/vmm/vmm.h"

const cli_option machine_options[] = {
    {"--runtime", "KIND", CLI_CHOICE, offsetof(fleet_options, runtime),
     "auto (the default), firecracker or qemu", .choices = pd_vmm_wish_names},
    {"--no-emulation", NULL, CLI_FLAG, offsetof(fleet_options, no_emulation),
     "Refuse to run without KVM"},
    {"--allow-emulation", NULL, CLI_FLAG, offsetof(fleet_options, allow_emulation),
     "Undo an earlier --no-emulation"},
    {"--images-dir", "DIR", CLI_TEXT, offsetof(fleet_options, images_dir),
     "The guest images (default: images/ in the fleet's folder, or the installed ones)"},
    {0},
};

const cli_option size_options[] = {
    {"--hosts", "N", CLI_NUMBER, offsetof(fleet_options, hosts),
     "How many hosts share this machine (default: 1)", .max = FLEET_MAX_HOSTS},
    {"--replicas", "N", CLI_NUMBER, offsetof(fleet_options, replicas),
     "How many of each service but the hosts' (default: 1)", .min = 1, .max = FLEET_MAX_REPLICAS},
    {"--pool-size", "N", CLI_NUMBER, offsetof(fleet_options, pool_size),
     "Warm VMs that each host keeps (default: 2)", .max = MAX_POOL_SIZE},
    {"--port", "PORT", CLI_NUMBER, offsetof(fleet_options, port),
     "The API's port; 0 picks a free one (default: 8717)", .max = UINT16_MAX},
    {"--address", "IP", CLI_TEXT, offsetof(fleet_options, address),
     "Where hosts on other machines reach this one (default: loopback)"},
    {0},
};

static void apply(cli_number option, int *setting)
{
    if (option.given)
        *setting = (int)option.value;
}

int fleet_apply_options(fleet *f, const fleet_options *options, pd_error *err)
{
    fleet_settings *s = &f->settings;
    if (options->no_emulation && options->allow_emulation)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "--no-emulation and --allow-emulation contradict each other");
    if (s->joined_as && (options->hosts.given || options->port.given))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "%s holds one host of another fleet, so --hosts and --port do not apply",
                       f->dir);
    if (options->address)
        s->address = options->address;
    if (options->no_emulation || options->allow_emulation)
        s->allow_emulation = options->allow_emulation;
    apply(options->runtime, &s->runtime);
    apply(options->hosts, &s->hosts);
    apply(options->replicas, &s->replicas);
    apply(options->pool_size, &s->pool_size);
    /* A port that was picked once is kept, so that the same command line can be repeated. */
    if (options->port.value || !f->exists)
        apply(options->port, &s->ports[PORT_GATEWAY]);
    if (options->images_dir)
        s->images_dir = absolute_path(f->arena, options->images_dir);
    const char *firecracker = getenv("PADDOCK_FIRECRACKER");
    if (!pd_text_empty(firecracker))
        s->firecracker = absolute_path(f->arena, firecracker);
    return 0;
}

const char *changed_option(const fleet_settings *before, const fleet_settings *after)
{
    const struct {
        const char *name;
        bool same;
    } options[] = {
        {"--hosts", before->hosts == after->hosts},
        {"--replicas", before->replicas == after->replicas},
        {"--pool-size", before->pool_size == after->pool_size},
        {"--port", before->ports[PORT_GATEWAY] == after->ports[PORT_GATEWAY]},
        {"--address", pd_text_equal(before->address, after->address)},
        {"--runtime", before->runtime == after->runtime},
        {"--no-emulation", before->allow_emulation == after->allow_emulation},
        {"--images-dir", pd_text_equal(before->images_dir, after->images_dir)},
        {"PADDOCK_FIRECRACKER", pd_text_equal(before->firecracker, after->firecracker)},
    };
    for (size_t i = 0; i < PD_COUNT(options); i++)
        if (!options[i].same)
            return options[i].name;
    return NULL;
}
