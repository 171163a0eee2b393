#include "common/base/log.h"
#include "common/service/peers.h"
#include "services/template-builder/api/api.h"

enum { THREADS = 16, CONNECTIONS = 16, DATABASE_WAIT_MS = 5000, STATEMENT_TIMEOUT_MS = 30000 };

static int prepare(void *settings, const char *user, pd_error *err)
{
    (void)user;
    return images_prepare(&((struct builder_settings *)settings)->images, err);
}

static pd_db *open_pool(const char *url, unsigned connections, pd_error *err)
{
    return pd_db_new(&(pd_db_settings){url, connections, DATABASE_WAIT_MS, STATEMENT_TIMEOUT_MS},
                     err);
}

static int serve(pd_service *service, struct builder *builder, pd_error *err)
{
    builder_start(builder);
    pd_rpc_server *server = pd_rpc_server_new(service->rpc, THREADS);
    struct api *api = api_new(builder, server);
    int result = pd_rpc_server_start(server, builder->settings->listen, &service->tls, err);
    if (result == 0) {
        pd_log_info("listening on port %d", pd_rpc_server_port(server));
        pd_readiness_depend(service->readiness,
                            (pd_dependency){"postgres", pd_db_check, builder->db, .vital = true});
        pd_service_wait(service);
    }
    pd_rpc_server_free(server);
    builder_stop(builder);
    api_free(api);
    return result;
}

static int run(pd_service *service, const void *loaded, pd_error *err)
{
    const struct builder_settings *settings = loaded;
    pd_auto(images) images *converting = images_new(&settings->images, err);
    if (!converting)
        return -1;
    pd_auto(pd_db) pd_db *db = open_pool(settings->database_url, CONNECTIONS, err);
    pd_auto(pd_db) pd_db *lease_db = open_pool(settings->database_url, 1, err);
    if (!db || !lease_db || pd_db_migrate_once_up(db, &builder_schema, err) < 0)
        return -1;
    pd_auto(pd_rpc_channel) pd_rpc_channel *scheduler =
        pd_service_connect(service, "scheduler", settings->scheduler_address, err);
    pd_auto(pd_rpc_channel) pd_rpc_channel *store =
        pd_service_connect(service, "snapshot-store", settings->store_address, err);
    if (!scheduler || !store)
        return -1;
    struct builder builder = {settings, service, db, lease_db, scheduler, store, converting};
    return serve(service, &builder, err);
}

int main(int argc, char **argv)
{
    static const pd_service_spec spec = {
        .name = "template-builder",
        .summary = "Turns images and build steps into templates.",
        .options = builder_options,
        .settings_size = sizeof(struct builder_settings),
        .member_options = image_options,
        .member_offset = offsetof(struct builder_settings, images),
        .prepare = prepare,
        .run = run,
    };
    return pd_service_main(&spec, argc, argv);
}
