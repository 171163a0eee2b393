#include "cli/client/sandboxes.h"

#include "cli/budget/limits.h"
#include "cli/client/mounts.h"
#include "cli/client/values.h"
#include "cli/frame/notice.h"
#include "cli/template/prefetch.h"
#include "common/message/message.h"

const cli_option sandbox_spec_options[] = {
    {"--template", "NAME", CLI_TEXT, offsetof(sandbox_spec, template),
     "A template, as NAME or NAME:TAG, or a snapshot (default: base)"},
    {"--image", "REFERENCE", CLI_TEXT, offsetof(sandbox_spec, image),
     "An OCI image in place of a template, as in python:3.12"},
    {"--volume", "NAME:PATH", CLI_LIST, offsetof(sandbox_spec, volumes),
     "Mount a volume, read-only with :ro after it; may be repeated", 'v'},
    {"--vcpus", "N", CLI_NUMBER, offsetof(sandbox_spec, shape.vcpus), "Virtual CPUs (default: 1)",
     .min = 1, .max = UINT32_MAX},
    {"--memory", "SIZE", CLI_MEBIBYTES, offsetof(sandbox_spec, shape.memory),
     "Memory (default: 512M)", .min = 1, .max = UINT32_MAX},
    {"--disk", "SIZE", CLI_MEBIBYTES, offsetof(sandbox_spec, shape.disk), "Disk (default: 10G)",
     .min = 1, .max = UINT32_MAX},
    {"--label", "KEY=VALUE", CLI_PAIRS, offsetof(sandbox_spec, labels),
     "A label to find it by; may be repeated", 'l'},
    {"--budget", "LIMIT", CLI_LIST, offsetof(sandbox_spec, budget),
     "For it and its forks, as in requests=100; may be repeated"},
    {"--token", "NAME=AUDIENCE", CLI_PAIRS, offsetof(sandbox_spec, tokens),
     "An identity token, which its policy sends as ${tokens.NAME}; may be repeated"},
    {"--host-label", "KEY=VALUE", CLI_PAIRS, offsetof(sandbox_spec, placement.host_labels),
     "Only on a host with this label; may be repeated"},
    {"--host-runtime", "NAME", CLI_TEXT, offsetof(sandbox_spec, placement.runtime),
     "Only on firecracker, qemu-kvm or qemu-emulated"},
    {"--cpu-feature", "NAME", CLI_LIST, offsetof(sandbox_spec, placement.cpu_features),
     "Only on a CPU with this, as in avx2; may be repeated"},
    {0},
};

const cli_option lasting_sandbox_options[] = {
    {"--env", "KEY=VALUE", CLI_PAIRS, offsetof(sandbox_spec, env),
     "A variable for every process; may be repeated", 'e'},
    {"--timeout", "TIME", CLI_DURATION, offsetof(sandbox_spec, timeout),
     "Pause it after this long, as in 90s or 2h", .min = 1},
    {0},
};

static int require_sandbox(const Paddock__V1__Sandbox *sandbox, pd_error *err)
{
    if (sandbox && sandbox->shape)
        return 0;
    return pd_fail(err, PD_INTERNAL, "the API's answer describes no sandbox");
}

static int describe_source(const sandbox_spec *spec, Paddock__V1__CreateSandboxRequest *request,
                           pd_arena *arena, pd_error *err)
{
    request->template_ = (char *)spec->template;
    if (spec->image)
        return (request->image = describe_image(spec->image, &spec->pull, arena, err)) ? 0 : -1;
    if (spec->pull.user || spec->pull.policy.given)
        return pd_fail(err, PD_INVALID_ARGUMENT, "--registry-user and --pull need --image");
    return 0;
}

int describe_create(const sandbox_spec *spec, pd_arena *arena,
                    Paddock__V1__CreateSandboxRequest *request, pd_error *err)
{
    paddock__v1__create_sandbox_request__init(request);
    request->ports = pd_message_new(arena, &paddock__v1__port_settings__descriptor);
    request->vcpus = optional_number(arena, spec->shape.vcpus);
    request->memory_mib = optional_number(arena, spec->shape.memory);
    request->disk_mib = optional_number(arena, spec->shape.disk);
    request->timeout = optional_duration(arena, spec->timeout);
    request->skip_pool = spec->skip_pool;
    request->placement = describe_placement(&spec->placement, arena);
    if (describe_source(spec, request, arena, err) < 0 ||
        describe_mounts(spec->volumes, request, arena, err) < 0 ||
        describe_budget(spec->budget, &request->budget, arena, err) < 0 ||
        describe_ports(&spec->ports, request->ports, arena, err) < 0 ||
        describe_network(&spec->policy, request, arena, err) < 0)
        return -1;
    put_pairs(&request->base, "env", spec->env, arena);
    put_pairs(&request->base, "labels", spec->labels, arena);
    put_pairs(&request->base, "tokens", spec->tokens, arena);
    return describe_lifecycle(&spec->lifecycle, arena, &request->lifecycle, err);
}

int create_sandbox(client *api, const sandbox_spec *spec, pd_arena *arena,
                   Paddock__V1__CreateSandboxResponse **response, pd_error *err)
{
    Paddock__V1__CreateSandboxRequest request;
    if (describe_create(spec, arena, &request, err) < 0 ||
        (request.image && !spec->template && prefetch_image(api, request.image, arena, err) < 0))
        return -1;
    pd_auto(cli_notice) cli_notice *notice = cli_notice_if_slow(
        request.image ? "Starting the sandbox. The first few of an image boot."
                      : "Starting the sandbox. The first of a template and shape boots; later ones "
                        "take a moment.");
    if (client_call(api, &pd_method_create_sandbox, &request.base, arena, response, err) < 0)
        return -1;
    return require_sandbox((*response)->sandbox, err);
}

Paddock__V1__GetSandboxResponse *get_sandbox(client *api, const char *id, pd_arena *arena,
                                             pd_error *err)
{
    Paddock__V1__GetSandboxRequest request = PADDOCK__V1__GET_SANDBOX_REQUEST__INIT;
    request.sandbox_id = (char *)id;
    Paddock__V1__GetSandboxResponse *response = NULL;
    if (client_call(api, &pd_method_get_sandbox, &request.base, arena, &response, err) < 0 ||
        require_sandbox(response->sandbox, err) < 0)
        return NULL;
    return response;
}

int delete_sandbox(client *api, const char *id, bool purge, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    Paddock__V1__DeleteSandboxRequest request = PADDOCK__V1__DELETE_SANDBOX_REQUEST__INIT;
    request.sandbox_id = (char *)id;
    request.purge = purge;
    return client_call(api, &pd_method_delete_sandbox, &request.base, &arena, NULL, err);
}
