#include "services/tool-gateway/registry/settings.h"

#include <string.h>

#include "common/base/text.h"
#include "common/base/user_text.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "common/policy/forms.h"
#include "common/policy/tools.h"
#include "common/web/url.h"
#include "services/tool-gateway/registry/references.h"

#define MAX_SETTINGS (128 * PD_KIB)
#define MINUTE_MS INT64_C(60000)
#define DAY_MS (1440 * MINUTE_MS)
enum { MAX_DESCRIPTION = 1024, MAX_URL = 2048, MAX_HEADERS = 32, MAX_SETUP_LINES = 32 };

#define invalid(err, ...) pd_fail(err, PD_INVALID_ARGUMENT, __VA_ARGS__)

static int default_duration(Google__Protobuf__Duration **duration, const char *field,
                            int64_t usual_ms, int64_t min_ms, int64_t max_ms, pd_arena *arena,
                            pd_error *err)
{
    int64_t milliseconds = *duration ? pd_duration_ms(*duration) : usual_ms;
    if (milliseconds < min_ms || milliseconds > max_ms)
        return invalid(err, "%s is from %jd seconds to %jd hours", field, (intmax_t)(min_ms / 1000),
                       (intmax_t)(max_ms / (60 * MINUTE_MS)));
    *duration = pd_duration_new(arena, milliseconds);
    return 0;
}

struct gathering {
    pd_buffer names; /* of char * */
    pd_arena *arena;
};

static const char *gather(void *user, const char *name)
{
    struct gathering *all = user;
    pd_buffer_append(&all->names, &(char *){pd_arena_strdup(all->arena, name)}, sizeof(char *));
    return "";
}

/* Each reference is replaced in a copy of all that came before it, so they are counted first. */
static int gather_from(struct gathering *all, const char *text, pd_error *err)
{
    size_t count = all->names.length / sizeof(char *);
    for (const char *at = text; (at = strstr(at, PD_SECRET_REFERENCE_OPEN)); at++)
        if (++count > PD_MAX_POLICY_SECRETS)
            return invalid(err, "a server may refer to secrets %d times", PD_MAX_POLICY_SECRETS);
    references_replace(text, gather, all, all->arena);
    return 0;
}

static void gathering_done(struct gathering *all)
{
    pd_buffer_done(&all->names);
}

static int normalize_header(pd_string_map headers, size_t index, pd_arena *arena, pd_error *err)
{
    pd_string_pair *header = headers.pairs[index];
    if (pd_form_header(&header->key, arena, err) < 0 ||
        pd_form_header_value(&header->value, arena, err) < 0)
        return -1;
    if (pd_text_after(header->key, "mcp-") || pd_text_equal(header->key, "accept") ||
        pd_text_equal(header->key, "accept-encoding") || pd_text_equal(header->key, "content-type"))
        return invalid(err, "the gateway itself sets the header '%s'", header->key);
    if (pd_string_map_get((pd_string_map){index, headers.pairs}, header->key))
        return invalid(err, "'%s' is given twice", header->key);
    return 0;
}

static int normalize_remote(Paddock__V1__RemoteToolServer *remote, pd_arena *arena, pd_error *err)
{
    pd_web_url url;
    remote->url = pd_trimmed(remote->url, arena);
    if (strstr(remote->url, PD_SECRET_REFERENCE_OPEN))
        return invalid(err, "url: a secret goes in a header, and not in the URL");
    if (strlen(remote->url) > MAX_URL || !pd_web_url_parse(remote->url, NULL, arena, &url))
        return invalid(err, "url: give one such as https://example.com/mcp, of up to %d bytes",
                       MAX_URL);
    if (url.username)
        return invalid(err, "url: a login goes in a header, as a secret");
    pd_string_map headers = PD_STRING_MAP(remote, headers);
    if (headers.count > MAX_HEADERS)
        return invalid(err, "headers: a server may have %d", MAX_HEADERS);
    pd_cleanup(gathering_done) struct gathering secrets = {.arena = arena};
    for (size_t i = 0; i < headers.count; i++)
        if (normalize_header(headers, i, arena, err) < 0 ||
            gather_from(&secrets, headers.pairs[i]->value, err) < 0)
            return pd_wrap(err, "headers");
    return 0;
}

static int normalize_policy(Paddock__V1__ToolProcess *process, pd_arena *arena, pd_error *err)
{
    if (!process->policy)
        process->policy = pd_message_new(arena, &paddock__v1__network_policy__descriptor);
    Paddock__V1__NetworkPolicy *policy = process->policy;
    pd_cleanup(gathering_done) struct gathering secrets = {.arena = arena};
    int result = 0;
    for (size_t i = 0; i < process->n_argv; i++)
        result |= gather_from(&secrets, process->argv[i], err);
    for (size_t i = 0; i < process->n_setup; i++)
        result |= gather_from(&secrets, process->setup[i], err);
    for (size_t i = 0; i < process->n_env; i++)
        result |= gather_from(&secrets, process->env[i]->value, err);
    if (result < 0)
        return -1;
    if (policy->n_tools)
        return invalid(err, "policy: a tool server cannot have tools itself");
    pd_buffer_append(&secrets.names, policy->secrets, policy->n_secrets * sizeof(char *));
    policy->n_secrets = secrets.names.length / sizeof(char *);
    policy->secrets =
        (char **)pd_arena_copy(arena, pd_buffer_text(&secrets.names), secrets.names.length);
    return pd_policy_normalize(policy, false, arena, err) < 0 ? pd_wrap(err, "policy") : 0;
}

static int normalize_process(Paddock__V1__ToolProcess *process, pd_arena *arena, pd_error *err)
{
    if (process->n_argv == 0 || !*process->argv[0])
        return invalid(err, "argv: give the server's program, and its arguments");
    if (process->n_setup > MAX_SETUP_LINES)
        return invalid(err, "setup: it may have %d lines", MAX_SETUP_LINES);
    if ((unsigned)process->sharing > PADDOCK__V1__TOOL_SHARING__TOOL_SHARING_NONE)
        return invalid(err, "sharing: it is tenant, owner or none");
    if (!process->sharing)
        process->sharing = PADDOCK__V1__TOOL_SHARING__TOOL_SHARING_TENANT;
    if (default_duration(&process->idle_timeout, "idle_timeout", 15 * MINUTE_MS, 1000, DAY_MS,
                         arena, err) < 0)
        return -1;
    return normalize_policy(process, arena, err);
}

static int normalize(Paddock__V1__ToolServer *server, pd_arena *arena, pd_error *err)
{
    if (pd_tool_server_name_check(server->name, err) < 0)
        return -1;
    if (strlen(server->description) > MAX_DESCRIPTION ||
        protobuf_c_message_get_packed_size(&server->base) > MAX_SETTINGS)
        return invalid(err, "a description has at most %d bytes, and all the settings %zu KiB",
                       MAX_DESCRIPTION, MAX_SETTINGS / PD_KIB);
    if (default_duration(&server->call_timeout, "call_timeout", 2 * MINUTE_MS, 1000, 60 * MINUTE_MS,
                         arena, err) < 0 ||
        default_duration(&server->refresh_interval, "refresh_interval", 5 * MINUTE_MS, 0, DAY_MS,
                         arena, err) < 0)
        return -1;
    if (server->transport_case == PADDOCK__V1__TOOL_SERVER__TRANSPORT_REMOTE)
        return normalize_remote(server->remote, arena, err);
    if (server->transport_case == PADDOCK__V1__TOOL_SERVER__TRANSPORT_PROCESS)
        return normalize_process(server->process, arena, err);
    return invalid(err, "give the server's URL, or its command");
}

Paddock__V1__ToolServer *settings_normalize(const Paddock__V1__ToolServer *given, pd_arena *arena,
                                            pd_error *err)
{
    Paddock__V1__ToolServer *server =
        given ? pd_message_copy(arena, &given->base)
              : pd_message_new(arena, &paddock__v1__tool_server__descriptor);
    server->create_time = server->update_time = server->refresh_time = NULL;
    server->protocol_version = "";
    server->accepted_tool_count = server->held_tool_count = server->n_warnings = 0;
    return normalize(server, arena, err) < 0 ? NULL : server;
}

const char **settings_secret_names(const Paddock__V1__ToolServer *server, pd_arena *arena)
{
    if (server->transport_case == PADDOCK__V1__TOOL_SERVER__TRANSPORT_PROCESS)
        return pd_policy_secret_names(server->process->policy, arena);
    Paddock__V1__HeaderRule rule = PADDOCK__V1__HEADER_RULE__INIT, *rules = &rule;
    Paddock__V1__NetworkPolicy policy = PADDOCK__V1__NETWORK_POLICY__INIT;
    pd_message_put_all(&rule.base, "headers", PD_STRING_MAP(server->remote, headers), arena);
    policy.set_headers = &rules;
    policy.n_set_headers = 1;
    return pd_policy_secret_names(&policy, arena);
}
