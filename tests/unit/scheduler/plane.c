#include "tests/unit/scheduler/plane.h"

#include <pthread.h>
#include <stdarg.h>

#include "common/base/clock.h"
#include "common/base/lock.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/db/migrate.h"
#include "paddock/internal/v1/accounts.methods.h"
#include "paddock/internal/v1/broker.methods.h"
#include "paddock/internal/v1/builder.methods.h"
#include "paddock/internal/v1/egress.methods.h"
#include "paddock/internal/v1/holding.methods.h"
#include "paddock/internal/v1/monitor.methods.h"
#include "paddock/internal/v1/spending.methods.h"
#include "paddock/internal/v1/store.methods.h"
#include "paddock/internal/v1/volume.methods.h"
#include "paddock/internal/v1/workshop.methods.h"
#include "services/scheduler/api/api.h"
#include "services/scheduler/auth/grants.h"
#include "services/scheduler/fleet/addresses.h"
#include "services/scheduler/fleet/roster.h"
#include "services/scheduler/fleet/workers.h"
#include "services/scheduler/operations/background.h"
#include "services/scheduler/store/heartbeats.h"
#include "services/scheduler/store/hosts.h"
#include "tests/unit/db/postgres.h"
#include "tests/unit/quotes.h"
#include "tests/unit/rpc/peers.h"

extern const pd_db_schema scheduler_schema;

struct scheduler scheduler;
pd_token_key *grant_key;
const char *plane_tenant;
const Paddock__Internal__V1__ResolveKeyResponse *plane_key;

struct stand_in {
    const char **answers;
    size_t count;
    const void *last;
    void (*interlude)(void);
};

static const struct scheduler_settings settings = {.lease_ms = 600000};
static const char *const callers[] = {"api-gateway", "template-builder", "one.host-worker"};

static struct {
    peers *peers; /* whose server is the scheduler's */
    pd_rpc_server *others;
    pd_tls_files own_tls;
    pd_rpc_channel *channels[PD_COUNT(callers)];
    pthread_t loop_thread;
    pd_monitor monitor; /* for the rest */
    pd_arena arena;
    pd_map stand_ins;
    pd_buffer history;
} plane;

static void play_interlude(struct stand_in *stand_in)
{
    void (*interlude)(void);
    {
        PD_LOCK(&plane.monitor);
        interlude = stand_in->interlude;
        stand_in->interlude = NULL;
    }
    if (interlude)
        interlude();
}

static int answer(const void *handlers, pd_rpc_context *context, const ProtobufCMessage *request,
                  ProtobufCMessage *response, pd_error *err)
{
    (void)handlers;
    struct stand_in *stand_in = context->user;
    play_interlude(stand_in);
    PD_LOCK(&plane.monitor);
    stand_in->count++;
    stand_in->last = pd_message_copy(&plane.arena, request);
    pd_buffer_printf(&plane.history, "%s ", context->method->name);
    char *text = pd_arena_strdup(context->arena, stand_in->answers ? *stand_in->answers : "{}");
    if (stand_in->answers && stand_in->answers[1])
        stand_in->answers++;
    if (*text != '{') {
        pd_code code = (pd_code)strtol(strsep(&text, " "), NULL, 10);
        const char *reason = strsep(&text, " ");
        return pd_fail_reason(err, code, *reason == '-' ? "" : reason, "%s", text);
    }
    void *scripted;
    pd_assert(pd_json_decode(response->descriptor, double_quoted(text, context->arena),
                             strlen(text), PD_JSON_REFUSE_UNKNOWN, context->arena, &scripted,
                             err) == 0);
    memcpy(response, scripted, response->descriptor->sizeof_message);
    return 0;
}

static const char *save(const char *name, const char *text)
{
    return scratch_write(plane.peers->folder, name, text, &arena);
}

/* One server, with one certificate, plays them all. Returns its address. */
static const char *start_others(void)
{
    static const pd_service_table *const services[] = {
        &pd_worker_service,         &pd_builder_service,         &pd_volume_store_service,
        &pd_store_service,          &pd_egress_report_service,   &pd_key_service,
        &pd_monitor_report_service, &pd_storage_account_service, &pd_egress_account_service,
        &pd_holding_service,        &pd_spending_service,        &pd_effect_service};
    plane.others = pd_rpc_server_new(plane.peers->rpc, 4);
    for (size_t i = 0; i < PD_COUNT(services); i++) {
        for (size_t j = 0; j < services[i]->count; j++) {
            const pd_method *method = services[i]->methods[j];
            struct stand_in *stand_in = pd_arena_new(&plane.arena, struct stand_in);
            pd_map_put(&plane.stand_ins, method->path, stand_in);
            pd_rpc_server_add_unary(plane.others, method, answer, NULL, stand_in);
        }
    }
    pd_tls_files tls = peers_certify(plane.peers, &plane.peers->authority, SERVER_NAME);
    pd_error err;
    assert_ok(pd_rpc_server_start(plane.others, "127.0.0.1:0", &tls, &err), &err);
    return pd_arena_format(&arena, "127.0.0.1:%d", pd_rpc_server_port(plane.others));
}

static void fill_tables(const char *host_address)
{
    pd_error err;
    assert_ok(pd_db_migrate(scheduler.db, &scheduler_schema, &err), &err);
    plane_number("TRUNCATE tenants, hosts, snapshots, outbox, erasures, evictions, "
                 "idempotency_keys, meters, usage_changes, usage_hours, providers CASCADE");
    plane_number("INSERT INTO tenants VALUES ('t', 't', now()), ('u', 'u', now())");
    const char *report = pd_arena_format(
        &arena,
        "{'address':'%s','runtime':'qemu-kvm','vcpus':4,'memoryMib':'65536','templates':["
        "{'name':'base','record':{'user':'user','digest':'d'}},{'name':'go'}]}",
        host_address);
    assert_ok(heartbeats_record_one(scheduler.db, "one",
                                    parse(&paddock__internal__v1__heartbeat__descriptor, report),
                                    pd_wall_us() + US_PER_HOUR, &err),
              &err);
}

static void *run_loop(void *loop)
{
    pd_loop_run(loop);
    return NULL;
}

int plane_setup(void **state)
{
    assert_int_equal(peers_setup(state), 0);
    peers *stage = plane.peers = *state;
    plane_tenant = "t";
    plane_key = NULL;
    pd_monitor_init(&plane.monitor);
    const char *address = start_others();
    plane.own_tls = peers_certify(stage, &stage->authority, "scheduler." PD_IDENTITY_DOMAIN);
    pd_rpc_channel *others = pd_rpc_connect(stage->rpc, address, &plane.own_tls, SERVER_NAME, NULL);
    pd_autofree char *key = pd_pki_new_key(NULL);
    pd_autofree char *public_half = pd_pki_public_key(key, NULL);
    grant_key = pd_token_key_load_public(save("public", public_half), NULL);
    scheduler = (struct scheduler){stage->loop,
                                   .settings = &settings,
                                   .grants = grants_new(stage->loop, save("private", key), NULL),
                                   .db = postgres_pool(4, 60000, 60000),
                                   .snapshot_store = others,
                                   .broker = others,
                                   .governor = others,
                                   .builder = others,
                                   .workers = workers_new(stage->rpc, &plane.own_tls),
                                   .server = stage->server};
    fill_tables(address);
    scheduler.roster = roster_new();
    scheduler.addresses = addresses_start(&scheduler);
    scheduler.background = background_new(&scheduler);
    api_serve_sandboxes(&scheduler);
    api_serve_snapshots(&scheduler);
    api_serve_tenants(&scheduler);
    api_serve_identity(&scheduler);
    api_serve_network(&scheduler);
    api_serve_hosts(&scheduler);
    api_serve_quotas(&scheduler);
    api_serve_budgets(&scheduler);
    api_serve_directory(&scheduler);
    api_serve_workshop(&scheduler);
    peers_listen(stage);
    for (size_t i = 0; i < PD_COUNT(callers); i++)
        plane.channels[i] = peers_connect(stage, callers[i]);
    return pthread_create(&plane.loop_thread, NULL, run_loop, stage->loop);
}

int plane_teardown(void **state)
{
    pd_loop_stop(plane.peers->loop);
    pthread_join(plane.loop_thread, NULL);
    scheduler.stopping = true;
    pd_rpc_server_free(pd_take(plane.peers->server));
    background_free(scheduler.background);
    pd_rpc_server_free(plane.others);
    for (size_t i = 0; i < PD_COUNT(callers); i++)
        pd_rpc_channel_free(plane.channels[i]);
    addresses_stop(scheduler.addresses);
    roster_free(scheduler.roster);
    workers_free(scheduler.workers);
    pd_rpc_channel_free(scheduler.builder);
    grants_free(scheduler.grants);
    pd_token_key_free(grant_key);
    pd_db_free(scheduler.db);
    pd_map_done(&plane.stand_ins, NULL);
    pd_buffer_done(&plane.history);
    pd_arena_done(&plane.arena);
    pd_monitor_done(&plane.monitor);
    return peers_teardown(state) + samples_teardown(state);
}

static struct stand_in *stand_in_for(const pd_method *method)
{
    return pd_map_get(&plane.stand_ins, method->path);
}

void plane_interrupt(const pd_method *method, void (*interlude)(void))
{
    PD_LOCK(&plane.monitor);
    stand_in_for(method)->interlude = interlude;
}

void plane_script(const pd_method *method, const char *const *answers)
{
    size_t count = 0;
    while (answers[count++])
        continue;
    PD_LOCK(&plane.monitor);
    stand_in_for(method)->answers = memcpy(pd_arena_array(&plane.arena, count, sizeof *answers),
                                           answers, count * sizeof *answers);
}

size_t plane_count(const pd_method *method)
{
    PD_LOCK(&plane.monitor);
    return stand_in_for(method)->count;
}

const void *plane_last(const pd_method *method)
{
    PD_LOCK(&plane.monitor);
    return stand_in_for(method)->last;
}

const char *plane_history(void)
{
    PD_LOCK(&plane.monitor);
    return pd_arena_strdup(&arena, pd_buffer_text(&plane.history));
}

void *plane_try(const pd_method *method, const ProtobufCMessage *request, pd_rpc_options options,
                pd_arena *into, pd_error *err)
{
    size_t caller = 0;
    while (caller + 1 < PD_COUNT(callers) && !strstr(callers[caller], method->callers[0]))
        caller++;
    const Paddock__Internal__V1__ResolveKeyResponse *key = plane_key;
    const pd_header headers[] = {
        {PD_HEADER_TENANT, key ? key->tenant_id : plane_tenant},
        {PD_HEADER_KEY_ID, key ? key->key_id : "k"},
        {PD_HEADER_ROLE, key ? pd_arena_format(into, "%d", key->role) : "4"},
        {PD_HEADER_OWNER, key ? key->owner : ""},
        {PD_HEADER_CHAIN, pd_chain_pack(key ? key->chain : NULL, into)},
        {0}};
    options.headers = headers;
    void *response;
    return pd_rpc_call(plane.channels[caller], method, &options, request, into, &response, err) < 0
               ? NULL
               : response;
}

static PD_PRINTF(3, 0) void *try_json(const pd_method *method, pd_error *err, const char *format,
                                      va_list arguments)
{
    pd_autofree char *json = NULL;
    assert_true(vasprintf(&json, format, arguments) >= 0);
    return plane_try(method, parse(method->request, json), (pd_rpc_options){0}, &arena, err);
}

void *plane_call(const pd_method *method, const char *format, ...)
{
    pd_error err;
    va_list arguments;
    va_start(arguments, format);
    void *response = try_json(method, &err, format, arguments);
    va_end(arguments);
    if (!response)
        fail_msg("%s: %s", method->name, err.message);
    return response;
}

const char *plane_refusal(const pd_method *method, const char *format, ...)
{
    pd_error err;
    va_list arguments;
    va_start(arguments, format);
    void *response = try_json(method, &err, format, arguments);
    va_end(arguments);
    if (response)
        fail_msg("%s succeeded", method->name);
    return pd_arena_format(&arena, "%s %s: %s", pd_code_name(err.code), err.reason, err.message);
}

const char *plane_json(const void *message)
{
    pd_auto(json_t) json_t *value = pd_json_from_message(message, 0);
    pd_autofree char *text = json_dumps(value, JSON_COMPACT);
    return single_quoted(text, &arena);
}

int64_t plane_number(const char *sql)
{
    pd_error err;
    pd_db_rows rows;
    assert_ok(pd_db_run(scheduler.db, PD_SQL_PLAIN(sql), &arena, &rows, &err), &err);
    return rows.count ? pd_db_next_int(&rows) : 0;
}

const char *plane_upload(const char *tenant_id)
{
    const Paddock__Internal__V1__BeginDiskUploadResponse *begun =
        CALL(begin_disk_upload, "{'tenantId':'%s','diskMib':100}", tenant_id);
    CALL(finish_disk_upload, "{'tenantId':'%s','snapshotId':'%s'}", tenant_id, begun->snapshot_id);
    return begun->snapshot_id;
}
