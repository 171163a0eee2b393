#include "services/scheduler/policy/request.h"

#include <string.h>

#include "common/base/map.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/call/rights.h"
#include "common/json/json.h"
#include "common/message/optional.h"
#include "common/message/time.h"
#include "common/port/settings.h"
#include "services/scheduler/policy/retention.h"

#define MAX_NAME_BYTES 256
#define MS_PER_DAY INT64_C(86400000)

struct map_limits {
    const char *field;
    size_t entries;
    size_t value_bytes;
    size_t total_bytes;
};

enum { MAX_LABELS = 64, MAX_LABEL_VALUE = 4 * PD_KIB, MAX_LABEL_BYTES = 32 * PD_KIB };
/* Linux takes no single variable of 128 KiB. */
enum { MAX_VARIABLES = 1024, MAX_VARIABLE_VALUE = 120 * PD_KIB, MAX_VARIABLE_BYTES = 256 * PD_KIB };

static const struct map_limits label_limits = {"labels", MAX_LABELS, MAX_LABEL_VALUE,
                                               MAX_LABEL_BYTES};
static const struct map_limits env_limits = {"env", MAX_VARIABLES, MAX_VARIABLE_VALUE,
                                             MAX_VARIABLE_BYTES};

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

int request_add_labels(pd_string_map added, const char **labels, pd_arena *arena, pd_error *err)
{
    if (check_map(added, &label_limits, err) < 0)
        return -1;
    pd_auto(json_t) json_t *object = json_loads(*labels, 0, NULL);
    for (size_t i = 0; i < added.count; i++)
        json_object_set_new(object, added.pairs[i]->key, json_string(added.pairs[i]->value));
    Paddock__V1__Sandbox merged = PADDOCK__V1__SANDBOX__INIT;
    pd_autobuffer pd_buffer text = {0};
    pd_json_print(object, 0, &text);
    *labels = pd_arena_copy(arena, text.data, text.length);
    sandbox_put_labels(&merged, *labels, arena);
    return check_map(PD_STRING_MAP(&merged, labels), &label_limits, err);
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

struct shape_wish request_wish(const Paddock__V1__Shape *shape, pd_arena *arena)
{
    if (!shape)
        return (struct shape_wish){0};
    return (struct shape_wish){pd_uint32_unless_zero(arena, shape->vcpus),
                               pd_uint32_unless_zero(arena, shape->memory_mib),
                               pd_uint32_unless_zero(arena, shape->disk_mib)};
}

int request_check_shape(struct shape_wish wish, struct shape *shape, pd_error *err)
{
    if (check_size("vcpus", wish.vcpus, 1, MAX_VCPUS, &shape->vcpus, err) < 0 ||
        check_size("memory_mib", wish.memory_mib, MIN_MEMORY_MIB, MAX_MEMORY_MIB,
                   &shape->memory_mib, err) < 0)
        return -1;
    return check_size("disk_mib", wish.disk_mib, 1, MAX_DISK_MIB, &shape->disk_mib, err);
}

int request_check_reshape(struct shape_wish wish, bool boots, struct shape *shape, pd_error *err)
{
    struct shape saved = *shape;
    if (request_check_shape(wish, shape, err) < 0)
        return -1;
    if (!boots && !shape_equal(*shape, saved))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "saved memory fixes the shape at %u vCPUs, %u MiB of memory and %u MiB of "
                       "disk; only a boot from the disk (disk_only) can change it",
                       saved.vcpus, saved.memory_mib, saved.disk_mib);
    if (shape->disk_mib < saved.disk_mib)
        return pd_fail(err, PD_INVALID_ARGUMENT, "the disk cannot shrink; ask for at least %u MiB",
                       saved.disk_mib);
    return 0;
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

static int check_lifecycle(const Paddock__V1__Lifecycle *lifecycle, pd_error *err)
{
    if ((unsigned)lifecycle->on_timeout > PADDOCK__V1__TIMEOUT_ACTION__TIMEOUT_ACTION_DELETE)
        return pd_fail(err, PD_INVALID_ARGUMENT, "%d is no action for on_timeout",
                       (int)lifecycle->on_timeout);
    if (lifecycle->ephemeral && lifecycle->snapshot_before_commands)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "an ephemeral sandbox keeps no history, so it takes no snapshots before "
                       "commands; choose one of the two");
    int64_t idle_ms;
    if (request_check_timeout(lifecycle->idle_timeout, &idle_ms, err) < 0)
        return pd_wrap(err, "idle_timeout");
    if (idle_ms == 0)
        return pd_fail(err, PD_INVALID_ARGUMENT, "idle_timeout is 0; leave it out for none");
    return retention_check(lifecycle->retention, err);
}

int request_set_ports(const Paddock__V1__PortSettings *ports, struct sandbox *sandbox,
                      pd_arena *arena, pd_error *err)
{
    Paddock__V1__PortSettings *kept =
        pd_message_new(arena, &paddock__v1__port_settings__descriptor);
    if (ports)
        *kept = *ports;
    kept->base.n_unknown_fields = 0;
    kept->token_generation = PD_MAX(kept->token_generation, sandbox->ports->token_generation);
    if (pd_port_settings_check(kept, err) < 0)
        return -1;
    sandbox->ports = kept;
    return 0;
}

static int check_source(const Paddock__V1__CreateSandboxRequest *request, struct sandbox *sandbox,
                        pd_error *err)
{
    bool named = !pd_text_empty(request->template_);
    if (request->image && named)
        return pd_fail(err, PD_INVALID_ARGUMENT, "give a template or an image, not both");
    if (request->image) {
        sandbox->template = "";
        return 0;
    }
    sandbox->template = named ? request->template_ : DEFAULT_TEMPLATE;
    return check_name("template", sandbox->template, err);
}

int request_check_create(const Paddock__V1__CreateSandboxRequest *request, struct sandbox *sandbox,
                         pd_arena *arena, pd_error *err)
{
    if (request->lifecycle)
        sandbox->lifecycle = request->lifecycle;
    if (check_source(request, sandbox, err) < 0 ||
        request_set_ports(request->ports, sandbox, arena, err) < 0 ||
        check_lifecycle(sandbox->lifecycle, err) < 0 ||
        request_add_labels(PD_STRING_MAP(request, labels), &sandbox->labels, arena, err) < 0)
        return -1;
    return request_check_timeout(request->timeout, &sandbox->timeout_ms, err);
}

int request_check_filter(const Paddock__V1__ListSandboxesRequest *request,
                         struct sandbox_filter *filter, pd_arena *arena, pd_error *err)
{
    *filter = (struct sandbox_filter){
        .template = pd_text_empty(request->template_) ? NULL : request->template_,
        .parent_id = pd_text_empty(request->parent_sandbox_id) ? NULL : request->parent_sandbox_id,
        .labels = "{}",
        .min_create_time = pd_timestamp_us(request->min_create_time),
        .oldest_first = request->oldest_first,
    };
    if (*request->owner && !(filter->owner = pd_owner_normalize(request->owner, arena, err)))
        return -1;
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
    return request_add_labels(PD_STRING_MAP(request, labels), &filter->labels, arena, err);
}

/* Empties `pairs`. */
static void move_pairs(pd_map *pairs, ProtobufCMessage *message, pd_arena *arena)
{
    pd_autofree void **values = pd_map_values(pairs);
    pd_message_put_all(message, "env", (pd_string_map){pairs->count, (pd_string_pair **)values},
                       arena);
    pd_map_done(pairs, NULL);
}

static void gather_pairs(const environment *variables, pd_map *pairs)
{
    for (size_t i = 0; i < variables->n_env; i++)
        pd_map_put(pairs, variables->env[i]->key, variables->env[i]);
}

environment *request_environment(const Paddock__V1__CreateSandboxRequest *request,
                                 const environment *inherited, pd_arena *arena, pd_error *err)
{
    if (check_environment(request, err) < 0)
        return NULL;
    const environment *layers[] = {inherited ? inherited : request, request};
    pd_map pairs = {0}, id_names = {0};
    for (size_t layer = 0; layer < PD_COUNT(layers); layer++) {
        gather_pairs(layers[layer], &pairs);
        for (size_t i = 0; i < layers[layer]->n_id_variables; i++)
            pd_map_put(&id_names, layers[layer]->id_variables[i], layers[layer]->id_variables[i]);
    }
    environment *merged = pd_message_new(arena, request->base.descriptor);
    move_pairs(&pairs, &merged->base, arena);
    pd_autofree void **names = pd_map_values(&id_names);
    merged->n_id_variables = id_names.count;
    merged->id_variables = (char **)pd_arena_copy(arena, names, id_names.count * sizeof *names);
    pd_map_done(&id_names, NULL);
    return check_environment(merged, err) < 0 ? NULL : merged;
}

void request_put_environment(const environment *variables, pd_string_map placeholders,
                             const char *sandbox_id, ProtobufCMessage *message, pd_arena *arena)
{
    pd_map pairs = {0};
    for (size_t i = 0; i < placeholders.count; i++)
        pd_map_put(&pairs, placeholders.pairs[i]->key, placeholders.pairs[i]);
    gather_pairs(variables, &pairs);
    for (size_t i = 0; i <= variables->n_id_variables; i++) {
        pd_string_pair *pair = pd_arena_new(arena, pd_string_pair);
        pair->key =
            i < variables->n_id_variables ? variables->id_variables[i] : "PADDOCK_SANDBOX_ID";
        pair->value = (char *)sandbox_id;
        pd_map_put(&pairs, pair->key, pair);
    }
    move_pairs(&pairs, message, arena);
}
