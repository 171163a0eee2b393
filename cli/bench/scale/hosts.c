#include "cli/bench/scale/hosts.h"

#include <stdlib.h>
#include <string.h>

#include "cli/frame/interrupt.h"
#include "common/base/map.h"
#include "common/base/random.h"
#include "common/base/text.h"
#include "common/json/json.h"
#include "common/message/message.h"
#include "common/rpc/server.h"
#include "paddock/internal/v1/worker.methods.h"

enum { HEARTBEAT_MS = 2000 };

/* About the size of a real one. */
#define REPORT                                                                                     \
    "{\"address\":\"" FLEET_ADDRESS ":%d\",\"runtime\":\"" SIMULATED "\",\"vcpus\":32,"            \
    "\"memoryMib\":%d,\"labels\":{\"" SIMULATED "\":\"true\"},\"egressConnected\":true,"           \
    "\"templates\":[{\"name\":\"base\",\"minDiskMib\":2048,\"record\":{\"format\":1,"              \
    "\"digest\":\"%064d\",\"user\":\"user\",\"workdir\":\"/home/user\"}}],"                        \
    "\"platforms\":[{\"runtime\":\"" SIMULATED "\",\"vmmVersion\":\"1.0.0\"}]}"
enum { FEATURE_COUNT = 50 };

typedef Paddock__Internal__V1__HostedSandbox hosted;

struct simulated_host {
    simulation *simulation;
    struct simulated_host *previous;
    pd_rpc_server *server;
    pd_timer *timer;
    const char *subject;
    Paddock__Internal__V1__Heartbeat *report;
    pd_map sandboxes; /* by id */
    bool is_known;
};

struct entry {
    hosted listed; /* first, so that the map's values are the list */
    char id[PD_ID_SIZE];
};

static void beat(void *user)
{
    struct simulated_host *host = user;
    pd_timer_start(host->timer, HEARTBEAT_MS);
    pd_autofree hosted **list = (hosted **)pd_map_values(&host->sandboxes);
    Paddock__Internal__V1__Heartbeat message = *host->report;
    message.sandboxes = list;
    message.n_sandboxes = host->sandboxes.count;
    pd_autobuffer pd_buffer bytes = {0};
    pd_message_encode(&message.base, &bytes);
    pd_bus_publish(host->simulation->plane->bus, host->subject, bytes.data, bytes.length, NULL);
}

static void start(struct simulated_host *host, const void *message, void *response, pd_arena *arena)
{
    (void)response, (void)arena;
    const Paddock__Internal__V1__StartSandboxRequest *request = message;
    struct entry *entry = pd_new(struct entry);
    paddock__internal__v1__hosted_sandbox__init(&entry->listed);
    pd_text_copy(entry->id, sizeof entry->id, request->sandbox_id);
    entry->listed.sandbox_id = entry->id;
    entry->listed.generation = request->generation;
    entry->listed.state = PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_RUNNING;
    entry->listed.changed = true;
    pd_autofree struct entry *replaced = pd_map_put(&host->sandboxes, entry->id, entry);
    host->simulation->sandbox_count += !replaced;
}

static void stop(struct simulated_host *host, const void *message, void *response, pd_arena *arena)
{
    (void)response, (void)arena;
    const Paddock__Internal__V1__StopSandboxRequest *request = message;
    pd_autofree struct entry *removed = pd_map_remove(&host->sandboxes, request->sandbox_id);
    host->simulation->sandbox_count -= removed != NULL;
}

static void list(struct simulated_host *host, const void *request, void *message, pd_arena *arena)
{
    (void)request;
    Paddock__Internal__V1__GetInventoryResponse *response = message;
    pd_autofree void **values = pd_map_values(&host->sandboxes);
    response->n_sandboxes = host->sandboxes.count;
    response->sandboxes =
        (void *)pd_arena_copy(arena, values, response->n_sandboxes * sizeof *values);
    host->simulation->known_count += !host->is_known;
    host->is_known = true;
}

static const struct answer {
    const pd_method *method;
    void (*give)(struct simulated_host *host, const void *request, void *response, pd_arena *arena);
} answers[] = {
    {&pd_method_start_sandbox, start},
    {&pd_method_stop_sandbox, stop},
    {&pd_method_get_inventory, list},
};

struct call {
    struct simulated_host *host;
    const struct answer *answer;
    pd_stream *stream;
};

static void answer_call(void *user)
{
    struct call *call = user;
    const pd_method *method = call->answer->method;
    pd_autoarena pd_arena arena = {0};
    void *request;
    pd_stream_event event = pd_stream_receive(call->stream, method->request, &arena, &request);
    if (event == PD_STREAM_WAIT)
        return;
    if (event == PD_STREAM_MESSAGE) {
        ProtobufCMessage *response = pd_message_new(&arena, method->response);
        call->answer->give(call->host, request, response, &arena);
        pd_stream_send(call->stream, response);
    }
    pd_stream_close(call->stream, NULL);
    free(call);
}

/* On the loop, since a thread for each host would be a thousand threads. */
static void accept_call(pd_rpc_context *context, pd_stream *stream)
{
    struct call *call = pd_new(struct call);
    *call = (struct call){context->user, answers, stream};
    while (call->answer->method != context->method)
        call->answer++;
    pd_stream_watch(stream, answer_call, call);
}

static void describe(struct simulated_host *host, pd_arena *arena)
{
    const char *json =
        pd_arena_format(arena, REPORT, pd_rpc_server_port(host->server), SIMULATED_MEMORY_MIB, 0);
    pd_assert(pd_json_decode(&paddock__internal__v1__heartbeat__descriptor, json, strlen(json),
                             PD_JSON_REFUSE_UNKNOWN, arena, &host->report, NULL) == 0);
    Paddock__Internal__V1__Platform *platform = host->report->platforms[0];
    platform->cpu_features = pd_arena_array(arena, FEATURE_COUNT, sizeof *platform->cpu_features);
    for (size_t i = 0; i < FEATURE_COUNT; i++)
        platform->cpu_features[platform->n_cpu_features++] = pd_arena_format(arena, "flag%zu", i);
}

static int add_host(simulation *s, pd_error *err)
{
    plane *p = s->plane;
    pd_arena *arena = p->fleet.arena;
    const char *id = pd_arena_format(arena, SIMULATED "-%zu", ++s->host_count);
    struct simulated_host *host = pd_arena_new(arena, struct simulated_host);
    *host = (struct simulated_host){
        s, s->last, pd_rpc_server_new(p->rpc, 1), pd_timer_new(p->loop, beat, host),
        pd_arena_format(arena, PD_SUBJECT_HOST_PREFIX "%s" PD_SUBJECT_HEARTBEAT_SUFFIX, id)};
    s->last = host;
    for (size_t i = 0; i < PD_COUNT(answers); i++)
        pd_rpc_server_add_stream(host->server, answers[i].method, accept_call, host);
    pd_tls_files *tls = pd_arena_new(arena, pd_tls_files);
    if (plane_certify(&(member){&p->fleet, &worker_kind, id, .host_id = id}, tls, err) < 0 ||
        pd_rpc_server_start(host->server, FLEET_ADDRESS ":0", tls, err) < 0)
        return -1;
    describe(host, arena);
    uint16_t phase;
    pd_random_bytes(&phase, sizeof phase);
    pd_timer_start(host->timer, phase % HEARTBEAT_MS);
    return 0;
}

static bool are_known(void *user)
{
    const simulation *s = user;
    return s->known_count == s->host_count;
}

int simulation_grow(simulation *s, size_t count, pd_error *err)
{
    for (; s->host_count < count; pd_loop_turn(s->plane->loop))
        if (cli_check_interrupt(err) < 0 || add_host(s, err) < 0)
            return -1;
    return plane_await(s->plane, are_known, s, "the scheduler to call the hosts", err);
}

void simulation_done(simulation *s)
{
    for (struct simulated_host *host = s->last; host; host = host->previous)
        pd_timer_free(host->timer);
    for (struct simulated_host *host = s->last; host; host = host->previous) {
        pd_rpc_server_free(host->server);
        pd_map_done(&host->sandboxes, free);
    }
}
