#include "tests/unit/builder/fixture.h"

#include <stdio.h>

#include "common/json/json.h"
#include "common/stream/stream.h"
#include "services/template-builder/api/api.h"
#include "tests/unit/quotes.h"

peers *around;
struct builder_settings settings;
struct builder builder;
const char *tenant;
pd_error status;

static pd_service service;
static pd_db *db;
static pd_rpc_channel *as_builder, *as_gateway, *as_scheduler;
static struct api *api;
static pd_buffer entries;

#define FORMAT(text, format)                                                                       \
    pd_autofree char *text = NULL;                                                                 \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    pd_assert(vasprintf(&(text), format, arguments) >= 0);                                         \
    va_end(arguments)

void replica_start(struct builder *replica)
{
    *replica = (struct builder){&settings, &service, db, db, as_builder};
    builder_start(replica);
}

static void load_settings(void)
{
    char *flags[] = {"--listen=x",        "--database-url=x", "--scheduler-address=x",
                     "--store-address=x", "--lease=2s",       "--expiry-interval=1h"};
    settings = (struct builder_settings){0};
    const pd_option_group groups[] = {{builder_options, &settings},
                                      {image_options, &settings.images}};
    pd_error err;
    assert_ok(
        pd_config_load(groups, PD_COUNT(groups), PD_COUNT(flags), flags, &around->arena, &err),
        &err);
    settings.images.default_registry = "registry.invalid";
}

int fixture_setup(void **state)
{
    assert_int_equal(peers_setup(state), 0);
    around = *state;
    tenant = "red";
    load_settings();
    db = postgres_pool(8, 60000, 60000);
    sql("DROP SCHEMA public CASCADE");
    sql("CREATE SCHEMA public");
    pd_error err;
    assert_ok(pd_db_migrate(db, &builder_schema, &err), &err);
    service = (pd_service){
        around->loop, around->rpc,
        peers_certify(around, &around->authority, "template-builder." PD_IDENTITY_DOMAIN)};
    mock_fleet_serve();
    api = api_new(&builder, around->server);
    peers_listen(around);
    as_builder = peers_connect(around, "template-builder");
    as_gateway = peers_connect(around, "api-gateway");
    as_scheduler = peers_connect(around, "scheduler");
    replica_start(&builder);
    await(mock.sweeps > 0);
    return 0;
}

int fixture_teardown(void **state)
{
    builder_stop(&builder);
    api_free(api);
    assert_int_equal(mock.sandboxes_deleted, mock.sandboxes_made);
    pd_rpc_channel_free(as_builder);
    pd_rpc_channel_free(as_gateway);
    pd_rpc_channel_free(as_scheduler);
    pd_db_free(db);
    pd_buffer_done(&entries);
    return peers_teardown(state);
}

static void note_entries(const Paddock__V1__ReadBuildLogResponse *page)
{
    for (size_t i = 0; i < page->n_entries; i++)
        pd_buffer_printf(&entries, "%s%s\n", page->entries[i]->output ? ">" : "",
                         page->entries[i]->text);
}

void *try_call(const pd_method *method, const char *format, ...)
{
    FORMAT(json, format);
    const pd_header headers[] = {
        {PD_HEADER_TENANT, tenant}, {PD_HEADER_KEY_ID, "key"}, {PD_HEADER_ROLE, "2"}, {0}};
    pd_stream *stream = pd_rpc_open(method->role ? as_gateway : as_scheduler, method,
                                    &(pd_rpc_options){60000, .headers = headers});
    pd_stream_send(stream, quoted_message(method->request, json, &around->arena));
    pd_stream_end(stream);
    pd_buffer_truncate(&entries, 0);
    void *response = NULL;
    for (pd_stream_event event = PD_STREAM_WAIT; event != PD_STREAM_CLOSED; peers_turn(around)) {
        void *next;
        event = pd_stream_receive(stream, method->response, &around->arena, &next);
        if (event == PD_STREAM_MESSAGE)
            response = next;
        if (event == PD_STREAM_MESSAGE && method == &pd_method_read_build_log)
            note_entries(next);
    }
    status = *pd_stream_status(stream);
    pd_stream_close(stream, NULL);
    return status.code == PD_OK ? response : NULL;
}

void *must(void *response)
{
    if (!response)
        fail_msg("%s", status.message);
    pd_assert(response);
    return response;
}

int64_t count(const char *format, ...)
{
    FORMAT(rest, format);
    pd_autofree char *statement = pd_format("SELECT count(*) FROM %s", rest);
    return query_number(db, statement);
}

void sql(const char *format, ...)
{
    FORMAT(statement, format);
    run_sql(db, statement);
}

const char *begin_build(const char *name, const char *recipe)
{
    const Paddock__V1__CreateBuildResponse *response =
        call(&pd_method_create_build, "{'template': '%s', 'recipe': {%s}}", name, recipe);
    return response->build->id;
}

Build *await_end(const char *id)
{
    const Paddock__V1__ReadBuildLogResponse *last =
        call(&pd_method_read_build_log, "{'buildId': '%s', 'follow': true}", id);
    assert_non_null(last->build);
    return last->build;
}

Build *build(const char *name, const char *recipe)
{
    Build *ended = await_end(begin_build(name, recipe));
    await(count("builder_jobs WHERE key = '" BUILD_JOB_PREFIX "%s'", ended->id) == 0);
    return ended;
}

const char *log_of(const char *id, unsigned offset)
{
    call(&pd_method_read_build_log, "{'buildId': '%s', 'offset': %u}", id, offset);
    return pd_buffer_text(&entries);
}

const char *tagged(const char *name)
{
    const Paddock__V1__GetTemplateResponse *response =
        try_call(&pd_method_get_template, "{'template': '%s'}", name);
    return response && response->build ? response->build->id : "";
}

const char *begin_hanging(const char *name)
{
    const char *id = begin_build(name, STEPS(RUN("say a") "," RUN("hang")));
    await(strstr(log_of(id, 0), ">hanging"));
    return id;
}

void assert_failed(const Build *ended, const char *reason, const char *words)
{
    assert_non_null(ended->failure);
    assert_contains(ended->failure->message, words);
    assert_string_equal(ended->failure->reason, reason);
}

void assert_succeeded(const Build *ended)
{
    assert_string_equal(ended->failure ? ended->failure->message : "", "");
    assert_int_equal(ended->state, BUILD_STATE(SUCCEEDED));
}
