#include "services/api-gateway/e2b/control/sandbox_forms.h"

#include <string.h>

#include "common/json/forms.h"
#include "common/message/message.h"
#include "e2b/api.pb-c.h"
#include "services/api-gateway/e2b/control/mcp_forms.h"
#include "services/api-gateway/e2b/control/network_forms.h"
#include "services/api-gateway/e2b/control/port_forms.h"
#include "services/api-gateway/e2b/control/query.h"
#include "services/api-gateway/e2b/control/settings.h"
#include "services/api-gateway/e2b/control/template_forms.h"
#include "services/api-gateway/e2b/control/volume_forms.h"

/* E2B's sandboxes always have a deadline. */
#define NO_DEADLINE "9999-01-01T00:00:00Z"

#define RUNNING PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_RUNNING
#define PAUSED PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_PAUSED

static const struct e2b_lacking create_settings[] = {
    {"pausedRetentionSeconds", "null", "expiry of paused sandboxes"},
    {NULL},
};

static const struct e2b_lacking connect_settings[] = {
    {"autoPause", "false", "changing a sandbox's lifecycle"},
    {NULL},
};

static const struct e2b_lacking pause_settings[] = {
    {"requireHealthyGuest", "false", "strict pauses"},
    {NULL},
};

static Google__Protobuf__Duration *seconds_or(const Google__Protobuf__UInt32Value *given,
                                              uint32_t fallback, pd_arena *arena)
{
    return pd_duration_new(arena, (int64_t)(given ? given->value : fallback) * 1000);
}

static void default_variable(Paddock__V1__CreateSandboxRequest *request, const char *name,
                             const char *value, pd_arena *arena)
{
    if (!pd_string_map_get(PD_STRING_MAP(request, env), name))
        pd_message_put(&request->base, "env", name, value, arena);
}

static bool is_false(const Google__Protobuf__BoolValue *given)
{
    return given && !given->value;
}

static int read_lifecycle(const E2b__CreateBody *create, Paddock__V1__Lifecycle *lifecycle,
                          pd_error *err)
{
    bool disk_only = is_false(create->autopausememory);
    lifecycle->wake_on_access = create->autoresume && create->autoresume->enabled;
    if (disk_only && (!create->autopause || lifecycle->wake_on_access))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "autoPauseMemory can be false only with autoPause and without autoResume");
    if (!create->autopause)
        lifecycle->on_timeout = PADDOCK__V1__TIMEOUT_ACTION__TIMEOUT_ACTION_DELETE;
    else if (disk_only)
        lifecycle->on_timeout = PADDOCK__V1__TIMEOUT_ACTION__TIMEOUT_ACTION_PAUSE_DISK_ONLY;
    else
        lifecycle->on_timeout = PADDOCK__V1__TIMEOUT_ACTION__TIMEOUT_ACTION_PAUSE;
    return 0;
}

static int read_network(json_t *network, const E2b__CreateBody *create, pd_arena *arena,
                        Paddock__V1__CreateSandboxRequest *request, pd_error *err)
{
    bool closed = is_false(create->allow_internet_access);
    if (!(request->ports = e2b_read_ports(network, arena, err)) ||
        !(request->policy = e2b_read_network(network, closed, arena, err)))
        return pd_wrap(err, "network");
    return 0;
}

static int read_tokens(const E2b__IamBody *iam, Paddock__V1__CreateSandboxRequest *request,
                       pd_arena *arena, pd_error *err)
{
    for (size_t i = 0; iam && i < iam->n_tokens; i++) {
        const char *name = iam->tokens[i]->key;
        const E2b__IamBody__Token *token = iam->tokens[i]->value;
        if (!token || strcmp(token->tokentype, "JWT-SVID") != 0)
            return pd_fail(err, PD_INVALID_ARGUMENT,
                           "iam.tokens[\"%.80s\"]: the only tokenType is JWT-SVID", name);
        pd_message_put(&request->base, "tokens", name, token->audience, arena);
    }
    return 0;
}

int e2b_read_create(json_t *body, uint32_t default_seconds, pd_arena *arena,
                    Paddock__V1__CreateSandboxRequest *request, pd_error *err)
{
    static char *id_variables[] = {"E2B_SANDBOX_ID"};
    pd_auto(json_t) json_t *network = e2b_take_member(body, "network");
    pd_auto(json_t) json_t *mcp = e2b_take_member(body, "mcp");
    E2b__CreateBody *create;
    if (e2b_drop_settings(body, create_settings, err) < 0 ||
        e2b_decode(&e2b__create_body__descriptor, body, arena, &create, err) < 0)
        return -1;
    if (!*create->templateid)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "templateID is missing; the stock one is \"base\"");
    request->lifecycle = pd_message_new(arena, &paddock__v1__lifecycle__descriptor);
    if (read_lifecycle(create, request->lifecycle, err) < 0 ||
        read_tokens(create->iam, request, arena, err) < 0 ||
        read_network(network, create, arena, request, err) < 0)
        return -1;
    request->template_ = e2b_template_name(create->templateid, arena);
    e2b_read_mcp(mcp, arena, request);
    request->vcpus = create->cpucount;
    request->memory_mib = create->memorymb;
    request->timeout = seconds_or(create->timeout, default_seconds, arena);
    pd_message_put_all(&request->base, "labels", PD_STRING_MAP(create, metadata), arena);
    pd_message_put_all(&request->base, "env", PD_STRING_MAP(create, envvars), arena);
    default_variable(request, "E2B_SANDBOX", "true", arena);
    default_variable(request, "E2B_TEMPLATE_ID", request->template_, arena);
    e2b_read_mounts(create, arena, request);
    request->id_variables = id_variables;
    request->n_id_variables = PD_COUNT(id_variables);
    return 0;
}

int e2b_read_resume(json_t *body, uint32_t default_seconds, pd_arena *arena,
                    Paddock__V1__ResumeSandboxRequest *request, pd_error *err)
{
    E2b__ConnectBody *connect;
    if (e2b_drop_settings(body, connect_settings, err) < 0 ||
        e2b_decode(&e2b__connect_body__descriptor, body, arena, &connect, err) < 0)
        return -1;
    request->timeout = seconds_or(connect->timeout, default_seconds, arena);
    request->disk_only = is_false(connect->memory);
    request->vcpus = connect->cpucount;
    request->memory_mib = connect->memorymb;
    return 0;
}

int e2b_read_pause(json_t *body, pd_arena *arena, Paddock__V1__PauseSandboxRequest *request,
                   pd_error *err)
{
    E2b__PauseBody *pause;
    if (e2b_drop_settings(body, pause_settings, err) < 0 ||
        e2b_decode(&e2b__pause_body__descriptor, body, arena, &pause, err) < 0)
        return -1;
    request->disk_only = is_false(pause->memory);
    return 0;
}

int e2b_read_fork(const json_t *body, uint32_t default_seconds, pd_arena *arena,
                  Paddock__V1__ForkSandboxRequest *request, pd_error *err)
{
    E2b__ForkBody *fork;
    if (e2b_decode(&e2b__fork_body__descriptor, body, arena, &fork, err) < 0)
        return -1;
    request->count = fork->count ? fork->count->value : 1;
    if (request->count == 0)
        return pd_fail(err, PD_INVALID_ARGUMENT, "count must be at least 1");
    request->timeout = seconds_or(fork->timeout, default_seconds, arena);
    return 0;
}

int e2b_read_refresh(const json_t *body, pd_arena *arena,
                     Paddock__V1__ConnectSandboxRequest *request, pd_error *err)
{
    const uint32_t least_seconds = 15;
    E2b__RefreshBody *refresh;
    if (e2b_decode(&e2b__refresh_body__descriptor, body, arena, &refresh, err) < 0)
        return -1;
    request->min_timeout = seconds_or(NULL, PD_MAX(refresh->duration, least_seconds), arena);
    return 0;
}

int e2b_read_timeout(const json_t *body, pd_arena *arena,
                     Paddock__V1__SetSandboxTimeoutRequest *request, pd_error *err)
{
    E2b__TimeoutBody *change;
    if (e2b_decode(&e2b__timeout_body__descriptor, body, arena, &change, err) < 0)
        return -1;
    if (!change->timeout)
        return pd_fail(err, PD_INVALID_ARGUMENT, "timeout is missing; give the seconds from now");
    request->timeout = seconds_or(change->timeout, 0, arena);
    return 0;
}

/* The filter is a query of its own, whose names and values were encoded once before that. */
static int read_metadata(const char *filter, pd_arena *arena,
                         Paddock__V1__ListSandboxesRequest *request, pd_error *err)
{
    pd_url_query pairs;
    if (pd_url_parse_query(filter, arena, &pairs, err) < 0)
        return -1;
    for (size_t i = 0; i < pairs.count; i++) {
        const pd_url_parameter *pair = &pairs.parameters[i];
        char *key;
        char *value;
        if (pd_url_decode(pair->name, strlen(pair->name), false, arena, &key, err) < 0 ||
            pd_url_decode(pair->value, strlen(pair->value), false, arena, &value, err) < 0)
            return -1;
        pd_message_put(&request->base, "labels", key, value, arena);
    }
    return 0;
}

/* `request` has room for both states. */
static int read_states(const char *list, Paddock__V1__ListSandboxesRequest *request, pd_error *err)
{
    pd_autofree char *copy = pd_strdup(list);
    char *rest = copy;
    for (const char *name; (name = strsep(&rest, ","));) {
        bool paused = strcmp(name, "paused") == 0;
        if (!paused && strcmp(name, "running") != 0)
            return pd_fail(err, PD_INVALID_ARGUMENT, "expected running or paused");
        Paddock__V1__SandboxState state = paused ? PAUSED : RUNNING;
        if (request->n_states == 0 || (request->n_states == 1 && request->states[0] != state))
            request->states[request->n_states++] = state;
    }
    return 0;
}

static int read_filter(const pd_url_parameter *filter, pd_arena *arena,
                       Paddock__V1__ListSandboxesRequest *request, pd_error *err)
{
    if (strcmp(filter->name, "metadata") == 0)
        return read_metadata(filter->value, arena, request, err);
    if (strcmp(filter->name, "state") == 0)
        return read_states(filter->value, request, err);
    if (strcmp(filter->name, "startedAfter") == 0) {
        request->min_create_time = pd_timestamp_new(arena, 0);
        return pd_timestamp_parse(filter->value, request->min_create_time, err);
    }
    if (strcmp(filter->name, "order") == 0) {
        request->oldest_first = strcmp(filter->value, "asc") == 0;
        if (!request->oldest_first && strcmp(filter->value, "desc") != 0)
            return pd_fail(err, PD_INVALID_ARGUMENT, "expected asc or desc");
    } else if (strcmp(filter->name, "template") == 0) {
        request->template_ = e2b_template_name(filter->value, arena);
    } else if (strcmp(filter->name, "limit") != 0 && strcmp(filter->name, "nextToken") != 0) {
        /* A caller may go on to kill all that is listed, so no filter is ever ignored. */
        return pd_fail(err, PD_INVALID_ARGUMENT, "there is no such filter");
    }
    return 0;
}

int e2b_read_list(const pd_url_query *query, const char *default_states, pd_arena *arena,
                  Paddock__V1__ListSandboxesRequest *request, pd_error *err)
{
    if (e2b_read_page(query, &request->page_size, &request->page_token, err) < 0)
        return -1;
    request->states = pd_arena_array(arena, 2, sizeof *request->states);
    for (size_t i = 0; i < query->count; i++)
        if (read_filter(&query->parameters[i], arena, request, err) < 0)
            return pd_wrap(err, "%.80s", query->parameters[i].name);
    return request->n_states ? 0 : read_states(default_states, request, err);
}

static json_t *describe_lifecycle(const Paddock__V1__Lifecycle *lifecycle)
{
    bool kills =
        lifecycle && lifecycle->on_timeout == PADDOCK__V1__TIMEOUT_ACTION__TIMEOUT_ACTION_DELETE;
    return json_pack("{ss sb}", "onTimeout", kills ? "kill" : "pause", "autoResume",
                     lifecycle && lifecycle->wake_on_access);
}

static json_t *describe_time(const Google__Protobuf__Timestamp *time)
{
    return time ? pd_json_from_message(&time->base, 0) : json_string(NO_DEADLINE);
}

/* Unlike E2B, also a public sandbox has a traffic token: the SDKs show it to the code interpreter,
 * whose port is not public with the others. */
static void describe_tokens(const Paddock__V1__Sandbox *sandbox, const char *access_token,
                            json_t *object)
{
    json_object_set_new(object, "envdAccessToken", json_string(access_token));
    json_object_set_new(object, "trafficAccessToken",
                        e2b_traffic_token(sandbox->ports, access_token));
}

json_t *e2b_describe_sandbox(const Paddock__V1__Sandbox *sandbox, const char *access_token)
{
    static const Paddock__V1__Shape no_shape = PADDOCK__V1__SHAPE__INIT;
    const Paddock__V1__Shape *shape = sandbox->shape ? sandbox->shape : &no_shape;
    json_t *metadata = json_object();
    for (size_t i = 0; i < sandbox->n_labels; i++)
        json_object_set_new(metadata, sandbox->labels[i]->key,
                            json_string(sandbox->labels[i]->value));

    json_t *object = json_object();
    json_object_set_new(object, "sandboxID", json_string(sandbox->id));
    json_object_set_new(object, "templateID", json_string(sandbox->template_));
    json_object_set_new(object, "alias", json_string(sandbox->template_));
    json_object_set_new(object, "clientID", json_string(sandbox->host_id));
    json_object_set_new(object, "envdVersion", json_string(E2B_ENVD_VERSION));
    json_object_set_new(object, "state",
                        json_string(sandbox->state == PAUSED ? "paused" : "running"));
    json_object_set_new(object, "startedAt", describe_time(sandbox->create_time));
    json_object_set_new(object, "endAt", describe_time(sandbox->expire_time));
    json_object_set_new(object, "cpuCount", json_integer(shape->vcpus));
    json_object_set_new(object, "memoryMB", json_integer(shape->memory_mib));
    json_object_set_new(object, "diskSizeMB", json_integer(shape->disk_mib));
    json_object_set_new(object, "metadata", metadata);
    json_object_set_new(object, "lifecycle", describe_lifecycle(sandbox->lifecycle));
    json_object_set_new(object, "volumeMounts", e2b_describe_mounts(sandbox));
    json_object_set_new(object, "pausedRetentionSeconds", json_null());
    json_object_set_new(object, "expiresAt", json_null());
    if (sandbox->state == PAUSED)
        json_object_set_new(object, "pauseMode",
                            json_string(sandbox->paused_disk_only ? "filesystem" : "full"));
    if (access_token)
        describe_tokens(sandbox, access_token, object);
    return object;
}
