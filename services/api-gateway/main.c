#include "common/base/file.h"
#include "common/base/log.h"
#include "common/http/server.h"
#include "common/service/service.h"
#include "common/service/vitals.h"
#include "services/api-gateway/renewal.h"
#include "services/api-gateway/router.h"

/* Descriptors that clients may not use up, so that the services behind stay within reach. */
enum { RESERVED_DESCRIPTORS = 512 };

struct settings {
    const char *listen;
    struct backend_addresses addresses;
    const char *cert_file;
    const char *key_file;
    bool clear_text_too;
    bool shared_port;
    const char *port_domain;
    uint64_t max_connections;
    uint64_t max_unsent_mib;
    struct dispatcher_limits limits;
};

#define AT(member) offsetof(struct settings, member)

static const pd_option options[] = {
    {"listen", PD_OPTION_TEXT, AT(listen), "Where clients connect, as host:port.",
     .required = true},
    {"public.shared_port", PD_OPTION_BOOL, AT(shared_port),
     "Lets other gateways of the same user listen there too, and share the clients.", "false"},
    {"scheduler.address", PD_OPTION_TEXT, AT(addresses.scheduler), "The scheduler, as host:port.",
     .required = true},
    {"scheduler.outage_grace", PD_OPTION_DURATION, AT(limits.outage_grace_ms),
     "How long keys and running sandboxes keep working without the scheduler.", "1h", .min = 1000,
     .max = 3600000},
    {"broker.address", PD_OPTION_TEXT, AT(addresses.broker), "The credential broker, as host:port.",
     .required = true},
    {"governor.address", PD_OPTION_TEXT, AT(addresses.governor), "The governor, as host:port.",
     .required = true},
    {"tools.address", PD_OPTION_TEXT, AT(addresses.tools),
     "The tool-gateway, as host:port, if the fleet has one."},
    {"builder.address", PD_OPTION_TEXT, AT(addresses.builder),
     "The template builder, as host:port.", .required = true},
    {"store.address", PD_OPTION_TEXT, AT(addresses.store), "The snapshot store, as host:port.",
     .required = true},
    {"public.cert_file", PD_OPTION_TEXT, AT(cert_file),
     "The PEM certificate chain for clients. Without it they get plain HTTP."},
    {"public.key_file", PD_OPTION_TEXT, AT(key_file), "The PEM key of that certificate."},
    {"public.clear_text_too", PD_OPTION_BOOL, AT(clear_text_too),
     "Takes plain HTTP on the same port as TLS. Only for loopback.", "false"},
    {"ports.domain", PD_OPTION_TEXT, AT(port_domain),
     "The domain of ports' URLs, with any port of the gateway's. Without it they have none."},
    {"audit.spool_dir", PD_OPTION_TEXT, AT(limits.audit_folder),
     "A folder in which audit records wait for the governor. Without it a crash loses them."},
    {"audit.backlog", PD_OPTION_MEBIBYTES, AT(limits.audit_backlog_mib),
     "How much may wait. A tenant whose share is full gets its audited calls refused.", "256M",
     .min = 1},
    {"limits.connections", PD_OPTION_NUMBER, AT(max_connections), "Open connections from clients.",
     "16384", .min = 1},
    {"limits.calls_per_second", PD_OPTION_NUMBER, AT(limits.tenant_calls_per_second),
     "Calls a second for each tenant.", "2000", .min = 1, .max = 1000000},
    {"limits.open_calls", PD_OPTION_NUMBER, AT(limits.tenant_open_calls),
     "Calls in progress for each tenant.", "4096", .min = 1},
    {"limits.buffered", PD_OPTION_MEBIBYTES, AT(limits.tenant_buffered_mib),
     "Messages that wait in the open calls of each tenant.", "512M", .min = 32},
    {"limits.unsent", PD_OPTION_MEBIBYTES, AT(max_unsent_mib),
     "Responses that wait for their clients to read them.", "512M", .min = 32},
    {"limits.failed_authentications_per_second", PD_OPTION_NUMBER,
     AT(limits.failed_authentications_per_second),
     "Calls a second from one address that fail to authenticate.", "100", .min = 1, .max = 1000000},
    {0},
};

/* Raises the limit on descriptors as far as it goes, and returns how many connections fit. */
static size_t affordable_connections(uint64_t wanted)
{
    size_t limit = pd_raise_file_limit();
    size_t spare = limit - PD_MIN(limit / 2, RESERVED_DESCRIPTORS);
    if (spare < wanted)
        pd_log_warn("the limit on open files allows only %zu connections; raise it for more",
                    spare);
    return PD_MIN(spare, wanted);
}

static void drain(void *server)
{
    pd_http_server_drain(server);
}

static void note_certificate(void *path)
{
    pd_vitals_note_certificate("public", path);
}

static int serve(pd_service *service, const struct settings *settings,
                 struct dispatcher *dispatcher, pd_error *err)
{
    pd_http_server_options http = {
        .address = settings->listen,
        .shared_port = settings->shared_port,
        .cert_file = settings->cert_file,
        .key_file = settings->key_file,
        .clear_text_too = settings->clear_text_too,
        .max_connections = affordable_connections(settings->max_connections),
        .head_timeout_ms = 30000,
        /* Longer than clients keep idle connections, so that it is they who close them. */
        .idle_timeout_ms = 620000,
        .send_timeout_ms = 600000,
        .gather_timeout_ms = 120000,
        .max_gathered = 256 * PD_MIB,
        .max_unsent = settings->max_unsent_mib * PD_MIB,
        .handler = router_handle,
        .user = dispatcher,
    };
    pd_auto(pd_http_server) pd_http_server *server = pd_http_server_new(service->loop, &http, err);
    if (!server)
        return -1;
    pd_auto(renewal) renewal *watch =
        renewal_start(service->loop, server, settings->cert_file, settings->key_file);
    pd_log_info("listening on port %d", pd_http_server_port(server));
    service->drain = (pd_service_hook){drain, server};
    if (settings->cert_file)
        service->sample = (pd_service_hook){note_certificate, (void *)settings->cert_file};
    pd_service_wait(service);
    dispatcher_stop(dispatcher);
    dispatcher_finish_audit(dispatcher);
    return 0;
}

static int run(pd_service *service, const void *loaded, pd_error *err)
{
    const struct settings *settings = loaded;
    struct port_domain domain = {0};
    if (settings->port_domain && port_domain_parse(settings->port_domain, &domain, err) < 0)
        return pd_wrap(err, "ports.domain");
    domain.behind_tls = settings->port_domain && !domain.clear_text && !settings->cert_file;
    struct dispatcher *dispatcher =
        dispatcher_new(service, &settings->addresses, &settings->limits, err);
    if (!dispatcher)
        return -1;
    dispatcher_set_port_domain(dispatcher, &domain);
    int result = serve(service, settings, dispatcher, err);
    dispatcher_free(dispatcher);
    return result;
}

int main(int argc, char **argv)
{
    static const pd_service_spec spec = {
        .name = "api-gateway",
        .summary = "Serves Paddock's public API: gRPC, Connect and E2B's routes, on one port.",
        .options = options,
        .settings_size = sizeof(struct settings),
        .run = run,
    };
    return pd_service_main(&spec, argc, argv);
}
