/* The command `template build`. */
#include <string.h>
#include <unistd.h>

#include "cli/client/format.h"
#include "cli/client/sandboxes.h"
#include "cli/client/values.h"
#include "cli/commands.h"
#include "cli/frame/input.h"
#include "cli/template/follow.h"
#include "cli/template/upload.h"

typedef Paddock__V1__Recipe Recipe;

typedef struct build_settings {
    const char *file, *target;
    const char *from_image, *from_archive, *from_template;
    const char *registry;
    const char *start, *ready;
    cli_list commands, tags;
    cli_pairs arguments;
    cli_number ready_timeout, timeout;
    bool no_cache, detach;
    shape_spec shape;
    pull_spec pull;
    policy_spec policy;
} build_settings;

#define AT(member) offsetof(build_settings, member)

static const cli_option build_options[] = {
    {"--file", "FILE", CLI_TEXT, AT(file), "The Dockerfile, or - for stdin (default: the folder's)",
     'f'},
    {"--build-arg", "KEY=VALUE", CLI_PAIRS, AT(arguments), "A value for ARG; may be repeated"},
    {"--target", "STAGE", CLI_TEXT, AT(target), "The stage to build (default: the last)"},
    {"--from-image", "REFERENCE", CLI_TEXT, AT(from_image), "Start from this image"},
    {"--from-archive", "FILE", CLI_TEXT, AT(from_archive), "Start from an OCI or Docker archive"},
    {"--from-template", "NAME", CLI_TEXT, AT(from_template), "Start from this template"},
    {"--run", "COMMAND", CLI_LIST, AT(commands), "A last step, for the shell; may be repeated"},
    {"--start", "COMMAND", CLI_TEXT, AT(start),
     "What already runs in each new sandbox (default: ENTRYPOINT and CMD)"},
    {"--ready", "COMMAND", CLI_TEXT, AT(ready), "Is repeated until it says that the start is done"},
    {"--ready-timeout", "TIME", CLI_DURATION, AT(ready_timeout), "For that (default: 5m)",
     .min = 1},
    {"--timeout", "TIME", CLI_DURATION, AT(timeout), "For the whole build (default: 1h)", .min = 1},
    {"--tag", "TAG", CLI_LIST, AT(tags), "Another tag; may be repeated", 't'},
    {"--no-cache", NULL, CLI_FLAG, AT(no_cache), "Run every step"},
    {"--detach", NULL, CLI_FLAG, AT(detach), "Print the build's id, and do not wait", 'd'},
    {"--vcpus", "N", CLI_NUMBER, AT(shape.vcpus), "Virtual CPUs, for the build and its sandboxes",
     .min = 1, .max = UINT32_MAX},
    {"--memory", "SIZE", CLI_MEBIBYTES, AT(shape.memory), "Memory, likewise", .min = 1,
     .max = UINT32_MAX},
    {"--disk", "SIZE", CLI_MEBIBYTES, AT(shape.disk), "Disk, likewise", .min = 1,
     .max = UINT32_MAX},
    {"--registry", "HOST", CLI_TEXT, AT(registry),
     "Where --registry-user logs in, for the Dockerfile's images"},
    {0},
};

static int check_usage(cli_call *call, pd_error *err)
{
    const build_settings *settings = call->settings;
    bool has_image = settings->from_image || settings->from_archive;
    if (has_image && settings->from_template)
        return cli_misuse(call, "start from an image or from a template, not both", err);
    if (!call->operands[1] && !settings->file && !has_image && !settings->from_template &&
        !settings->commands.count && !settings->start)
        return cli_misuse(call, "name a folder with a Dockerfile, such as '.', or use --run", err);
    if (settings->pull.user ? !settings->registry && !settings->from_image : !!settings->registry)
        return cli_misuse(call, "--registry-user goes with --registry or --from-image", err);
    return 0;
}

static const char *find_dockerfile(const char *folder, pd_arena *arena)
{
    static const char *const names[] = {"Dockerfile", "dockerfile", "Containerfile"};
    for (size_t i = 0; i < PD_COUNT(names); i++) {
        const char *path = pd_arena_format(arena, "%s/%s", folder, names[i]);
        if (access(path, F_OK) == 0)
            return path;
    }
    return pd_arena_format(arena, "%s/%s", folder, names[0]);
}

/* Errs towards yes: only the builder parses the file. */
static bool may_use_context(const char *text)
{
    return strcasestr(text, "COPY") || strcasestr(text, "ADD") || strcasestr(text, "--mount");
}

static int add_dockerfile(const cli_call *call, client *api, Recipe *recipe, pd_error *err)
{
    const build_settings *settings = call->settings;
    const char *folder = call->operands[1];
    if (!folder && !settings->file)
        return 0;
    const char *path = settings->file ? settings->file : find_dockerfile(folder, call->arena);
    pd_autobuffer pd_buffer contents = {0};
    if (read_input(path, PD_MIB, &contents, err) < 0)
        return -1;
    if (contents.length == 0)
        return pd_fail(err, PD_INVALID_ARGUMENT, "%s is empty", path);
    char *text = pd_arena_copy(call->arena, contents.data, contents.length);
    recipe->dockerfile = (ProtobufCBinaryData){contents.length, (uint8_t *)text};
    if (!folder || !may_use_context(text))
        return 0;
    return (recipe->context = upload_context(api, folder, path, call->arena, err)) ? 0 : -1;
}

static int add_base(const cli_call *call, client *api, Recipe *recipe, pd_error *err)
{
    const build_settings *settings = call->settings;
    if (settings->from_template) {
        recipe->from_case = PADDOCK__V1__RECIPE__FROM_TEMPLATE;
        recipe->template_ = (char *)settings->from_template;
    }
    if (!settings->from_image && !settings->from_archive)
        return 0;
    recipe->from_case = PADDOCK__V1__RECIPE__FROM_IMAGE;
    /* A login for another registry is not this image's. */
    pull_spec pull = {settings->registry ? NULL : settings->pull.user, settings->pull.policy};
    if (!(recipe->image = describe_image(settings->from_image, &pull, call->arena, err)))
        return -1;
    if (!settings->from_archive)
        return 0;
    recipe->image->upload = upload_archive(api, settings->from_archive, call->arena, err);
    return recipe->image->upload ? 0 : -1;
}

static int add_login(const build_settings *settings, Recipe *recipe, pd_arena *arena, pd_error *err)
{
    if (!settings->registry)
        return 0;
    recipe->credentials = pd_arena_array(arena, recipe->n_credentials = 1, sizeof(void *));
    Paddock__V1__Recipe__CredentialsEntry *login = recipe->credentials[0] =
        pd_message_new(arena, &paddock__v1__recipe__credentials_entry__descriptor);
    login->key = (char *)settings->registry;
    return describe_login(&settings->pull, arena, &login->value, err);
}

static void add_commands(cli_list commands, Recipe *recipe, pd_arena *arena)
{
    recipe->steps = pd_arena_array(arena, recipe->n_steps = commands.count, sizeof(void *));
    for (size_t i = 0; i < commands.count; i++) {
        Paddock__V1__Step *step = recipe->steps[i] =
            pd_message_new(arena, &paddock__v1__step__descriptor);
        step->kind_case = PADDOCK__V1__STEP__KIND_RUN;
        step->run = pd_message_new(arena, &paddock__v1__step__run__descriptor);
        step->run->command = commands.items[i];
    }
}

/* --secret VAR=NAME gives a Dockerfile's ARG VAR the placeholder. */
static int add_policy(const build_settings *settings, Recipe *recipe, pd_arena *arena,
                      pd_error *err)
{
    Paddock__V1__CreateSandboxRequest sandbox = PADDOCK__V1__CREATE_SANDBOX_REQUEST__INIT;
    if (describe_network(&settings->policy, &sandbox, arena, err) < 0)
        return -1;
    recipe->policy = sandbox.policy;
    pd_message_put_all(&recipe->base, "args", PD_STRING_MAP(&sandbox, env), arena);
    return 0;
}

static int add_options(const build_settings *settings, Recipe *recipe, pd_arena *arena,
                       pd_error *err)
{
    recipe->target = (char *)settings->target;
    recipe->start_command = (char *)settings->start;
    recipe->ready_command = (char *)settings->ready;
    recipe->ready_timeout = optional_duration(arena, settings->ready_timeout);
    recipe->timeout = optional_duration(arena, settings->timeout);
    recipe->skip_cache = settings->no_cache;
    recipe->pull_policy =
        PADDOCK__V1__PULL_POLICY__PULL_POLICY_ALWAYS + settings->pull.policy.value;
    recipe->shape = pd_message_new(arena, &paddock__v1__shape__descriptor);
    recipe->shape->vcpus = (uint32_t)settings->shape.vcpus.value;
    recipe->shape->memory_mib = (uint32_t)settings->shape.memory.value;
    recipe->shape->disk_mib = (uint32_t)settings->shape.disk.value;
    put_pairs(&recipe->base, "args", settings->arguments, arena);
    add_commands(settings->commands, recipe, arena);
    return add_login(settings, recipe, arena, err) < 0 ? -1
                                                       : add_policy(settings, recipe, arena, err);
}

static int run_build(cli_call *call, pd_error *err)
{
    const build_settings *settings = call->settings;
    Recipe recipe = PADDOCK__V1__RECIPE__INIT;
    Paddock__V1__CreateBuildRequest request = PADDOCK__V1__CREATE_BUILD_REQUEST__INIT;
    request.template_ = call->operands[0];
    request.tags = settings->tags.items;
    request.n_tags = settings->tags.count;
    request.recipe = &recipe;
    cli_autoclient client api = {0};
    Paddock__V1__CreateBuildResponse *response = NULL;
    if (check_usage(call, err) < 0 || add_options(settings, &recipe, call->arena, err) < 0 ||
        client_open(&api, call, err) < 0 || add_dockerfile(call, &api, &recipe, err) < 0 ||
        add_base(call, &api, &recipe, err) < 0 ||
        client_call(&api, &pd_method_create_build, &request.base, call->arena, &response, err) < 0)
        return -1;
    const Paddock__V1__Build *build = response->build;
    if (!build)
        return pd_fail(err, PD_INTERNAL, "the API's answer describes no build");
    if (!settings->detach && !await_build(call, &api, build, err))
        return -1;
    if (!call->json)
        cli_line(stdout, "%s", build->id);
    else if (settings->detach)
        cli_print_json(stdout, message_json(&response->base));
    return 0;
}

const cli_command template_build_command = {
    .name = "template build",
    .summary = "Build a template from a Dockerfile or from commands, and print the build's id",
    .details =
        "FOLDER holds the Dockerfile and what it copies. The steps run in a sandbox, which "
        "reaches only\nwhat --allow and --policy say. A step that has not changed comes from "
        "the cache. The tags\nmove only if the build succeeds.",
    .operands = "NAME[:TAG] [FOLDER]",
    .example = "paddock template build web . --start 'npm start' --ready 'curl -f localhost:3000'",
    .min_operands = 1,
    .max_operands = 2,
    .groups = {{build_options}, {pull_options, AT(pull)}, {policy_options, AT(policy)}},
    .settings_size = sizeof(build_settings),
    .run = run_build,
};
