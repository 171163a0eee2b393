/* The command `secret`. A value is never an argument, where other users and the shell's history
 * would see it. */
#include <string.h>

#include "cli/client/client.h"
#include "cli/client/format.h"
#include "cli/client/sandboxes.h"
#include "cli/client/values.h"
#include "cli/commands.h"
#include "cli/secret/value.h"
#include "common/policy/policy.h"
#include "common/policy/secret_name.h"
#include "paddock/v1/secrets.methods.h"

#define VALUE_SOURCES                                                                              \
    "The value comes from stdin, a file or a variable. AWS credentials are a profile's lines,\n"   \
    "shell exports or JSON; --from-env AWS reads AWS_ACCESS_KEY_ID and the other two."

/* In the order of paddock.v1.SecretKind, from SECRET_KIND_TOKEN on. */
static const char *const kind_names[] = {"token", "aws", NULL};

typedef struct secret_settings {
    value_source source;
    bool aws;
    const char *owner;
    bool shared;
    cli_list hosts, methods, paths, headers, parameters;
    cli_number rate;
    bool allow_plain_http, any_header_rule;
    bool replace_binding;
    cli_pairs labels;
} secret_settings;

static const cli_option value_options[] = {
    {"--from-file", "FILE", CLI_TEXT, offsetof(secret_settings, source.file),
     "Read the value from a file, or - for stdin"},
    {"--from-env", "VAR", CLI_TEXT, offsetof(secret_settings, source.variable),
     "Read it from a variable"},
    {"--label", "KEY=VALUE", CLI_PAIRS, offsetof(secret_settings, labels),
     "A label; may be repeated", 'l'},
    {0},
};

static const cli_option binding_options[] = {
    {"--host", "HOST", CLI_LIST, offsetof(secret_settings, hosts),
     "Where it may go; this and the next four may be repeated"},
    {"--method", "METHOD", CLI_LIST, offsetof(secret_settings, methods),
     "Only with this method (default: all)"},
    {"--path", "PATTERN", CLI_LIST, offsetof(secret_settings, paths),
     "Only to such paths, as in '/repos/acme/**' (default: all)"},
    {"--header", "NAME", CLI_LIST, offsetof(secret_settings, headers),
     "In this header (default: Authorization and the usual API key ones)"},
    {"--query-parameter", "NAME", CLI_LIST, offsetof(secret_settings, parameters),
     "In this query parameter (default: none)"},
    {"--requests-per-minute", "N", CLI_NUMBER, offsetof(secret_settings, rate),
     "Requests a minute, for all sandboxes together (default: 0, no limit)", .max = UINT32_MAX},
    {"--allow-plain-http", NULL, CLI_FLAG, offsetof(secret_settings, allow_plain_http),
     "Send it without TLS too"},
    {"--any-header-rule", NULL, CLI_FLAG, offsetof(secret_settings, any_header_rule),
     "Let set_headers send it anywhere, so that any member can read it"},
    {0},
};

static const cli_option create_options[] = {
    {"--aws", NULL, CLI_FLAG, offsetof(secret_settings, aws),
     "It is AWS credentials, with which the gateway signs requests"},
    {"--owner", "NAME", CLI_TEXT, offsetof(secret_settings, owner),
     "Whose sandboxes get it (default: your key's owner)"},
    {"--shared", NULL, CLI_FLAG, offsetof(secret_settings, shared),
     "Give it no owner, so that all of the tenant's sandboxes may get it"},
    {0},
};

static const cli_option update_options[] = {
    {"--replace-binding", NULL, CLI_FLAG, offsetof(secret_settings, replace_binding),
     "Reset what the options do not give to its default"},
    {0},
};

static bool changes_binding(const secret_settings *s)
{
    return s->hosts.count || s->methods.count || s->paths.count || s->headers.count ||
           s->parameters.count || s->rate.given || s->allow_plain_http || s->any_header_rule ||
           s->replace_binding;
}

static void lay_over(cli_list given, char ***items, size_t *count)
{
    if (given.count) {
        *items = given.items;
        *count = given.count;
    }
}

/* Lays the options over `binding`. */
static int describe_binding(cli_call *call, Paddock__V1__SecretBinding *binding, pd_error *err)
{
    const secret_settings *s = call->settings;
    lay_over(s->hosts, &binding->hosts, &binding->n_hosts);
    lay_over(s->methods, &binding->methods, &binding->n_methods);
    lay_over(s->paths, &binding->paths, &binding->n_paths);
    lay_over(s->headers, &binding->headers, &binding->n_headers);
    lay_over(s->parameters, &binding->query_parameters, &binding->n_query_parameters);
    if (s->rate.given)
        binding->requests_per_minute = (uint32_t)s->rate.value;
    binding->allow_plain_http |= s->allow_plain_http;
    binding->any_header_rule |= s->any_header_rule;
    if (!binding->n_hosts && !binding->any_header_rule)
        return cli_misuse(call, "say where the secret may go, as in --host api.example.com", err);
    if (pd_binding_normalize(binding, call->arena, err) == 0)
        return 0;
    call->exit_code = CLI_EXIT_USAGE;
    return -1;
}

/* The parser would repeat a second operand, which is most likely the value. */
static int check_arguments(cli_call *call, pd_error *err)
{
    const secret_settings *settings = call->settings;
    if (call->operand_count > 1 || strchr(call->operands[0], '='))
        return cli_misuse(call,
                          "give the name alone; the value comes from stdin, --from-file or "
                          "--from-env, so that it stays out of your shell's history",
                          err);
    if (settings->owner && settings->shared)
        return cli_misuse(call, "give --owner or --shared, not both", err);
    if (settings->source.file && settings->source.variable)
        return cli_misuse(call, "give --from-file or --from-env, not both", err);
    return 0;
}

static int create_secret(cli_call *call, pd_error *err)
{
    const secret_settings *settings = call->settings;
    Paddock__V1__SecretBinding binding = PADDOCK__V1__SECRET_BINDING__INIT;
    Paddock__V1__CreateSecretRequest request = PADDOCK__V1__CREATE_SECRET_REQUEST__INIT;
    request.name = call->operands[0];
    request.binding = &binding;
    Google__Protobuf__StringValue owner = GOOGLE__PROTOBUF__STRING_VALUE__INIT;
    owner.value = settings->shared ? "" : (char *)settings->owner;
    request.owner = owner.value ? &owner : NULL;
    put_pairs(&request.base, "labels", settings->labels, call->arena);
    if (check_arguments(call, err) < 0 || pd_secret_name_check(request.name, err) < 0 ||
        describe_binding(call, &binding, err) < 0)
        return -1;
    request.value = read_secret_value(&settings->source, settings->aws, call->arena, err);
    if (!request.value ||
        client_command(call, NULL, &pd_method_create_secret, &request.base, NULL, err) < 0)
        return -1;
    cli_progress("Created the secret. Use it: paddock run --secret %s --allow '%s' -- COMMAND",
                 request.name, binding.n_hosts ? binding.hosts[0] : "HOST");
    return 0;
}

static Paddock__V1__Secret *fetch_secret(const cli_call *call, pd_error *err)
{
    Paddock__V1__GetSecretRequest request = PADDOCK__V1__GET_SECRET_REQUEST__INIT;
    request.secret = call->operands[0];
    Paddock__V1__GetSecretResponse *response = NULL;
    cli_autoclient client api = {0};
    if (client_open(&api, call, err) < 0 ||
        client_call(&api, &pd_method_get_secret, &request.base, call->arena, &response, err) < 0)
        return NULL;
    if (response->secret && response->secret->binding)
        return response->secret;
    pd_error_set(err, PD_INTERNAL, "", "the API's answer describes no secret");
    return NULL;
}

static int update_secret(cli_call *call, pd_error *err)
{
    const secret_settings *settings = call->settings;
    Paddock__V1__Secret *present = check_arguments(call, err) < 0 ? NULL : fetch_secret(call, err);
    if (!present)
        return -1;
    Paddock__V1__UpdateSecretRequest request = PADDOCK__V1__UPDATE_SECRET_REQUEST__INIT;
    request.secret = present->id;
    Paddock__V1__SecretBinding empty = PADDOCK__V1__SECRET_BINDING__INIT;
    if (changes_binding(settings)) {
        request.binding = settings->replace_binding ? &empty : present->binding;
        if (describe_binding(call, request.binding, err) < 0)
            return -1;
    }
    Paddock__V1__UpdateSecretRequest__Labels labels =
        PADDOCK__V1__UPDATE_SECRET_REQUEST__LABELS__INIT;
    put_pairs(&labels.base, "labels", settings->labels, call->arena);
    request.labels = settings->labels.count ? &labels : NULL;

    if (settings->source.file || settings->source.variable ||
        (!request.binding && !request.labels)) {
        bool aws = present->kind == PADDOCK__V1__SECRET_KIND__SECRET_KIND_AWS;
        request.value = read_secret_value(&settings->source, aws, call->arena, err);
        if (!request.value)
            return -1;
    }
    if (client_command(call, NULL, &pd_method_update_secret, &request.base, NULL, err) < 0)
        return -1;
    cli_progress("Updated the secret, which %s.",
                 request.value ? "has a new value" : "keeps its value");
    return 0;
}

static int list_secrets(cli_call *call, pd_error *err)
{
    Paddock__V1__ListSecretsRequest request = PADDOCK__V1__LIST_SECRETS_REQUEST__INIT;
    cli_autoclient client api = {0};
    Paddock__V1__Secret **secrets;
    size_t count;
    if (client_open(&api, call, err) < 0 ||
        client_list(&api, &pd_method_list_secrets, &request.base, call->arena, &secrets, &count,
                    err) < 0)
        return -1;
    if (call->json) {
        print_messages_json("secrets", secrets, count);
        return 0;
    }
    cli_autotable cli_table table = {.columns = 5};
    CLI_ROW(&table, "NAME", "KIND", "VERSION", "UPDATED", "HOSTS");
    for (size_t i = 0; i < count; i++) {
        const Paddock__V1__Secret *s = secrets[i];
        const Paddock__V1__SecretBinding *b = s->binding;
        CLI_ROW(&table, s->name, format_enum(kind_names, s->kind),
                pd_arena_format(call->arena, "%u", s->version),
                format_time(call->arena, s->update_time),
                !b                   ? ""
                : b->any_header_rule ? "any, by set_headers"
                                     : format_list(call->arena, b->hosts, b->n_hosts));
    }
    cli_table_print(&table, stdout);
    return 0;
}

static void add_list(cli_table *table, const char *name, char *const *items, size_t count,
                     const char *otherwise, pd_arena *arena)
{
    CLI_ROW(table, name, count ? format_list(arena, items, count) : otherwise);
}

static void print_secret(const Paddock__V1__Secret *s, pd_arena *arena)
{
    const Paddock__V1__SecretBinding *b = s->binding;
    cli_autotable cli_table table = {.columns = 2};
    CLI_ROW(&table, "name", s->name);
    CLI_ROW(&table, "id", s->id);
    if (*s->owner)
        CLI_ROW(&table, "owner", s->owner);
    CLI_ROW(&table, "kind", format_enum(kind_names, s->kind));
    CLI_ROW(&table, "version", pd_arena_format(arena, "%u", s->version));
    CLI_ROW(&table, "placeholder", s->placeholder);
    add_list(&table, "hosts", b->hosts, b->n_hosts, "none", arena);
    add_list(&table, "methods", b->methods, b->n_methods, "all", arena);
    add_list(&table, "paths", b->paths, b->n_paths, "all", arena);
    add_list(&table, "headers", b->headers, b->n_headers, "the usual ones", arena);
    add_list(&table, "query parameters", b->query_parameters, b->n_query_parameters, "none", arena);
    CLI_ROW(&table, "rate",
            b->requests_per_minute ? pd_arena_format(arena, "%u a minute", b->requests_per_minute)
                                   : "no limit");
    CLI_ROW(&table, "plain HTTP", b->allow_plain_http ? "yes" : "no");
    CLI_ROW(&table, "any header rule", b->any_header_rule ? "yes" : "no");
    CLI_ROW(&table, "created", format_time(arena, s->create_time));
    CLI_ROW(&table, "updated", format_time(arena, s->update_time));
    CLI_ROW(&table, "labels", format_map(arena, PD_STRING_MAP(s, labels)));
    cli_table_print(&table, stdout);
}

static int show_secret(cli_call *call, pd_error *err)
{
    const Paddock__V1__Secret *secret = fetch_secret(call, err);
    if (!secret)
        return -1;
    if (call->json)
        cli_print_json(stdout, json_pack("{s:o}", "secret", message_json(&secret->base)));
    else
        print_secret(secret, call->arena);
    return 0;
}

static int delete_one(const cli_call *call, client *api, const char *name, pd_error *err)
{
    Paddock__V1__DeleteSecretRequest request = PADDOCK__V1__DELETE_SECRET_REQUEST__INIT;
    request.secret = (char *)name;
    return client_call(api, &pd_method_delete_secret, &request.base, call->arena, NULL, err);
}

static int delete_secrets(cli_call *call, pd_error *err)
{
    return client_delete_each(call, delete_one, err);
}

const cli_command secret_create_command = {
    .name = "secret create",
    .summary = "Store a credential that sandboxes can use, but never read",
    .details = VALUE_SOURCES,
    .operands = "NAME",
    .example = "paddock secret create API_KEY --host api.example.com --from-env API_KEY",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .groups = {{binding_options}, {create_options}, {value_options}},
    .settings_size = sizeof(secret_settings),
    .run = create_secret,
};

const cli_command secret_list_command = {
    .name = "secret list",
    .summary = "List your secrets",
    .example = "paddock secret list",
    .run = list_secrets,
};

const cli_command secret_show_command = {
    .name = "secret show",
    .summary = "Describe a secret, without its value",
    .operands = "NAME",
    .example = "paddock secret show API_KEY",
    .min_operands = 1,
    .max_operands = 1,
    .run = show_secret,
};

const cli_command secret_update_command = {
    .name = "secret update",
    .summary = "Rotate a secret, or change where it may go",
    .details =
        "With no option, it reads a new value from stdin. Each option replaces its part of the\n"
        "binding. To let the secret reach further, give the value too (--from-file - for stdin).",
    .operands = "NAME",
    .example = "paddock secret update API_KEY --from-file new-key.txt",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .groups = {{value_options}, {binding_options}, {update_options}},
    .settings_size = sizeof(secret_settings),
    .run = update_secret,
};

const cli_command secret_delete_command = {
    .name = "secret delete",
    .summary = "Revoke secrets, and erase their values",
    .operands = "NAME...",
    .example = "paddock secret delete API_KEY",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = delete_secrets,
};
