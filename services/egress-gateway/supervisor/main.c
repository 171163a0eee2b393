#include <string.h>

#include "common/base/log.h"
#include "common/enrolment/renewer.h"
#include "common/service/service.h"
#include "services/egress-gateway/supervisor/privileged/foothold.h"
#include "services/egress-gateway/supervisor/supervisor.h"

/* Only health checks use them. */
enum { THREADS = 1 };

struct start {
    gateway_settings settings; /* first, since the options' offsets are its own */
    foothold taken;
};

static int prepare(void *loaded, const char *user, pd_error *err)
{
    struct start *start = loaded;
    return foothold_take(&start->settings, user, &start->taken, err);
}

static int read_host_id(const char *cert_file, pd_identity *identity, pd_error *err)
{
    if (pd_identity_of_certificate(cert_file, identity, err) < 0)
        return -1;
    if (strcmp(identity->service, "egress-gateway") != 0)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "%s must name <host id>.egress-gateway." PD_IDENTITY_DOMAIN, cert_file);
    return 0;
}

static int run(pd_service *service, const void *loaded, pd_error *err)
{
    const struct start *start = loaded;
    const gateway_settings *settings = &start->settings;
    pd_cleanup(foothold_release) foothold taken = start->taken;
    pd_identity identity;
    pd_auto(pd_renewer) pd_renewer *renewer = NULL;
    service->tls.renews = settings->renews;
    if (read_host_id(service->tls.cert_file, &identity, err) < 0 ||
        pd_renewer_start(service->rpc, &service->tls, settings->scheduler_address, &renewer, err) <
            0)
        return -1;
    pd_auto(supervisor) supervisor *self =
        supervisor_new(service, settings, taken.proxies.socket, taken.log_folder, err);
    if (!self)
        return -1;
    pd_auto(pd_rpc_server) pd_rpc_server *server = pd_rpc_server_new(service->rpc, THREADS);
    supervisor_serve(self, server);
    if (pd_rpc_server_start(server, settings->listen, &service->tls, err) < 0)
        return -1;
    pd_autofree char *address =
        pd_service_address(settings->listen, settings->advertise, pd_rpc_server_port(server));
    if (supervisor_open(self, taken.listener, taken.worker_uid, address, err) < 0)
        return -1;
    pd_log_info("the gateway of host %s serves at %s", identity.host, address);
    pd_service_wait(service);
    return supervisor_close(self, err);
}

int main(int argc, char **argv)
{
    static const pd_service_spec spec = {
        .name = "egress-gateway",
        .summary = "Runs the proxies through which one host's sandboxes reach the outside.",
        .options = gateway_options,
        .settings_size = sizeof(struct start),
        .prepare = prepare,
        .run = run,
    };
    return pd_service_main(&spec, argc, argv);
}
