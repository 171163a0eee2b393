#include "services/scheduler/policy/request.h"

#include <string.h>

#include "common/base/map.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/json/json.h"
#include "common/message/time.h"

#define MAX_NAME_BYTES 256
#define MS_PER_DAY INT64_C(86400000)

struct map_limits {
    const char *field;
    size_t entries;
    size_t value_bytes;
    size_t total_bytes;
};

static const struct map_limits label_limits = {"labels", 64, 4 * PD_KIB, 32 * PD_KIB};
/* Linux takes no single variable of 128 KiB. */
static const struct map_limits env_limits = {"env", 1024, 120 * PD_KIB, 256 * PD_KIB};

static int check_name(const char *field, const char *name, pd_error *err)
{
    if (pd_text_empty(name) || strlen(name) > MAX_NAME_BYTES)
        return pd_fail(err, PD_INVALID_ARGUMENT, "each name in %s must have 1 to %d bytes", field,
                       MAX_NAME_BYTES);
    return 0;
}

static int check_map(pd_string_map map, const struct map_limits *limits, pd_error *err)
{
    if (map.count > limits->entries)
        return pd_fail(err, PD_INVALID_ARGUMENT, "%s has %zu entries; the limit is %zu",
                       limits->field, map.count, limits->entries);
    size_t total = 0;
    for (size_t i = 0; i < map.count; i++) {
        const pd_string_pair *pair = map.pairs[i];
        if (check_name(limits->field, pair->key, err) < 0)
            return -1;
        size_t length = strlen(pair->value);
        if (length > limits->value_bytes)
            return pd_fail(err, PD_INVALID_ARGUMENT, "'%s' in %s has %zu bytes; the limit is %zu",
                           pair->key, limits->field, length, limits->value_bytes);
        total += strlen(pair->key) + length;
    }
    if (total > limits->total_bytes)
        return pd_fail(err, PD_INVALID_ARGUMENT, "%s has %zu bytes in all; the limit is %zu",
                       limits->field, total, limits->total_bytes);
    return 0;
}

static int check_labels(pd_string_map map, const char **json, pd_arena *arena, pd_error *err)
{
    if (check_map(map, &label_limits, err) < 0)
        return -1;
    pd_auto(json_t) json_t *object = json_object();
    for (size_t i = 0; i < map.count; i++)
        json_object_set_new(object, map.pairs[i]->key, json_string(map.pairs[i]->value));
    pd_autobuffer pd_buffer text = {0};
    pd_json_print(object, 0, &text);
    *json = pd_arena_copy(arena, text.data, text.length);
    return 0;
}

static int check_variable(const char *field, const char *name, pd_error *err)
{
    if (check_name(field, name, err) < 0)
        return -1;
    if (strchr(name, '='))
        return pd_fail(err, PD_INVALID_ARGUMENT, "the name '%s' in %s may not contain '='", name,
                       field);
    return 0;
}

static int check_environment(const Paddock__V1__CreateSandboxRequest *request, pd_error *err)
{
    if (check_map(PD_STRING_MAP(request, env), &env_limits, err) < 0)
        return -1;
    for (size_t i = 0; i < request->n_env; i++)
        if (check_variable("env", request->env[i]->key, err) < 0)
            return -1;
    if (request->n_id_variables > MAX_ID_VARIABLES)
        return pd_fail(err, PD_INVALID_ARGUMENT, "id_variables has %zu entries; the limit is %d",
                       request->n_id_variables, MAX_ID_VARIABLES);
    for (size_t i = 0; i < request->n_id_variables; i++)
        if (check_variable("id_variables", request->id_variables[i], err) < 0)
            return -1;
    return 0;
}

/* `size` holds the default. */
static int check_size(const char *field, const Google__Protobuf__UInt32Value *given, uint32_t min,
                      uint32_t max, uint32_t *size, pd_error *err)
{
    if (!given)
        return 0;
    if (given->value < min || given->value > max)
        return pd_fail_reason(err, PD_INVALID_ARGUMENT,
                              given->value > max ? PD_REASON_SHAPE_TOO_LARGE : "",
                              "%s is %u, but must be at least %u and at most %u; leave it out "
                              "to get %u",
                              field, given->value, min, max, *size);
    *size = given->value;
    return 0;
}

static int check_shape(const Paddock__V1__CreateSandboxRequest *request, struct shape *shape,
                       pd_error *err)
{
    *shape = DEFAULT_SHAPE;
    if (check_size("vcpus", request->vcpus, 1, MAX_VCPUS, &shape->vcpus, err) < 0 ||
        check_size("memory_mib", request->memory_mib, MIN_MEMORY_MIB, MAX_MEMORY_MIB,
                   &shape->memory_mib, err) < 0)
        return -1;
    return check_size("disk_mib", request->disk_mib, 1, MAX_DISK_MIB, &shape->disk_mib, err);
}

int request_check_timeout(const Google__Protobuf__Duration *duration, int64_t *timeout_ms,
                          pd_error *err)
{
    *timeout_ms = duration ? pd_duration_ms(duration) : NO_TIMEOUT;
    if (duration && (*timeout_ms < 0 || *timeout_ms > MAX_TIMEOUT_DAYS * MS_PER_DAY))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "a timeout must be from 0 to %d days; leave it out for none",
                       MAX_TIMEOUT_DAYS);
    return 0;
}

int request_check_create(const Paddock__V1__CreateSandboxRequest *request, struct sandbox *sandbox,
                         pd_arena *arena, pd_error *err)
{
    sandbox->template = pd_text_empty(request->template_) ? DEFAULT_TEMPLATE : request->template_;
    if (check_name("template", sandbox->template, err) < 0 ||
        check_shape(request, &sandbox->shape, err) < 0 || check_environment(request, err) < 0 ||
        check_labels(PD_STRING_MAP(request, labels), &sandbox->labels, arena, err) < 0)
        return -1;
    return request_check_timeout(request->timeout, &sandbox->timeout_ms, err);
}

int request_check_filter(const Paddock__V1__ListSandboxesRequest *request,
                         struct sandbox_filter *filter, pd_arena *arena, pd_error *err)
{
    *filter = (struct sandbox_filter){
        .template = pd_text_empty(request->template_) ? NULL : request->template_,
        .min_create_time = pd_timestamp_us(request->min_create_time),
        .oldest_first = request->oldest_first,
    };
    pd_autobuffer pd_buffer states = {0};
    for (size_t i = 0; i < request->n_states; i++) {
        const char *name = sandbox_state_name(request->states[i]);
        if (!name)
            return pd_fail(err, PD_INVALID_ARGUMENT, "%d in states is no state of a sandbox",
                           (int)request->states[i]);
        pd_buffer_printf(&states, "%s%s", i ? "," : "", name);
    }
    if (states.length)
        filter->states = pd_arena_copy(arena, states.data, states.length);
    return check_labels(PD_STRING_MAP(request, labels), &filter->labels, arena, err);
}

void request_put_environment(const Paddock__V1__CreateSandboxRequest *request,
                             const char *sandbox_id, ProtobufCMessage *message, pd_arena *arena)
{
    pd_map env = {0};
    for (size_t i = 0; i < request->n_env; i++)
        pd_map_put(&env, request->env[i]->key, request->env[i]);
    for (size_t i = 0; i <= request->n_id_variables; i++) {
        pd_string_pair *pair = pd_arena_new(arena, pd_string_pair);
        pair->key = i < request->n_id_variables ? request->id_variables[i] : "PADDOCK_SANDBOX_ID";
        pair->value = (char *)sandbox_id;
        pd_map_put(&env, pair->key, pair);
    }
    pd_autofree void **pairs = pd_map_values(&env);
    pd_message_put_all(message, "env", (pd_string_map){env.count, (pd_string_pair **)pairs}, arena);
    pd_map_done(&env, NULL);
}
