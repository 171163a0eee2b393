#include <string.h>

#include "common/base/log.h"
#include "common/enrolment/renewer.h"
#include "common/platform/labels.h"
#include "common/service/service.h"
#include "services/host-worker/worker/control.h"
#include "services/host-worker/worker/gauges.h"
#include "services/host-worker/worker/heartbeat.h"
#include "services/host-worker/worker/relay.h"

/* Starts can wait minutes for a template's first boot, and must leave threads for other calls. */
#define CONTROL_THREADS 512

#define AT(member) offsetof(worker_settings, member)

static const pd_option options[] = {
    {"listen", PD_OPTION_TEXT, AT(listen), "Where to listen, as HOST:PORT.", .required = true},
    {"advertise", PD_OPTION_TEXT, AT(advertise),
     "Where other services reach this host, if not at the address that it listens on."},
    {"host_dir", PD_OPTION_TEXT, AT(host_dir), "The folder that it shares with the host helper.",
     .required = true},
    {"templates_dir", PD_OPTION_TEXT, AT(templates_dir), "A folder with one for each template.",
     .required = true},
    {"nats.url", PD_OPTION_TEXT, AT(nats_url), "tls://HOST:PORT.", .required = true},
    {"nats.pass", PD_OPTION_TEXT, AT(nats_pass),
     "What proves the heartbeats of a joined host. 'paddock host join' sets it."},
    {"tls.renew", PD_OPTION_BOOL, AT(renews), PD_RENEW_HELP, "false"},
    {"scheduler.address", PD_OPTION_TEXT, AT(scheduler_address), "HOST:PORT.", .required = true},
    {"store.address", PD_OPTION_TEXT, AT(store_address), "The snapshot store's HOST:PORT.",
     .required = true},
    {"broker.address", PD_OPTION_TEXT, AT(broker_address), "The credential broker's HOST:PORT.",
     .required = true},
    {"governor.address", PD_OPTION_TEXT, AT(governor_address), "The governor's HOST:PORT.",
     .required = true},
    {"grant.public_key_file", PD_OPTION_TEXT, AT(grant_public_key_file),
     "The public half of the key that the scheduler signs grants with.", .required = true},
    {"capacity.vcpus", PD_OPTION_NUMBER, AT(capacity.vcpus),
     "The most that one sandbox may have, if not as many as the machine has.", .min = 1,
     .max = MACHINE_MAX_VCPUS},
    {"capacity.memory", PD_OPTION_MEBIBYTES, AT(capacity.memory_mib),
     "What all sandboxes may have together, if not the machine's memory.",
     .min = MACHINE_MIN_MEMORY_MIB},
    {"overcommit.memory_percent", PD_OPTION_NUMBER, AT(overcommit.memory_percent),
     "How much of capacity.memory may be promised to sandboxes.", "100", .min = 100, .max = 1000},
    {"overcommit.cpu_percent", PD_OPTION_NUMBER, AT(overcommit.cpu_percent),
     "How many vCPUs sandboxes may have for every 100 cores, if there is to be a limit.",
     .min = 100, .max = 100000},
    {"labels", PD_OPTION_TEXT, AT(labels), "For sandboxes to ask for, as NAME=VALUE,..."},
    {"pool.size", PD_OPTION_NUMBER, AT(pool_size),
     "How many warm VMs to keep even without demand. 0 turns the pool off.", "4", .max = 1024},
    {"pool.extra", PD_OPTION_NUMBER, AT(pool_extra),
     "How many more it may keep for creates that found none, of any stock template and shape.",
     "12", .max = 1024},
    {"pool.cooldown", PD_OPTION_DURATION, AT(pool_cooldown_ms),
     "Those of them go that were not needed for this long.", "5m", .min = 1000},
    {"pool.template", PD_OPTION_TEXT, AT(pool_template),
     "The template of those that are always kept.", "base", .required = true},
    {"pool.vcpus", PD_OPTION_NUMBER, AT(pool_vcpus), "Their vCPUs.", "1", .min = 1,
     .max = MACHINE_MAX_VCPUS},
    {"pool.memory", PD_OPTION_MEBIBYTES, AT(pool_memory_mib), "Their memory.", "512M",
     .min = MACHINE_MIN_MEMORY_MIB, .max = MACHINE_MAX_MEMORY_MIB},
    {"pool.disk", PD_OPTION_MEBIBYTES, AT(pool_disk_mib), "Their disk.", "10G", .min = 1,
     .max = UINT32_MAX},
    {"bases.max", PD_OPTION_NUMBER, AT(max_bases),
     "How many templates and shapes to keep a booted snapshot of.", "16", .min = 1},
    {"cache.size", PD_OPTION_MEBIBYTES, AT(cache_mib),
     "How much disk may go to copies of snapshots that no sandbox uses.", "20G", .max = UINT32_MAX},
    {"guest.silence_timeout", PD_OPTION_DURATION, AT(silence_ms),
     "A guest that leaves the host unanswered for this long fails.", "2m", .min = 1000},
    {"guest.public_roots_file", PD_OPTION_TEXT, AT(public_roots_file),
     "The public CAs, as PEM, for Java and for images that have none.",
     "/etc/ssl/certs/ca-certificates.crt", .required = true},
    {0},
};

static int read_host_id(const char *cert_file, pd_identity *identity, pd_error *err)
{
    if (pd_identity_of_certificate(cert_file, identity, err) < 0)
        return -1;
    if (strcmp(identity->service, "host-worker") != 0 || !identity->host[0])
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "%s must name <host id>.host-worker." PD_IDENTITY_DOMAIN, cert_file);
    return 0;
}

static int check_labels(const char *list, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    Paddock__Internal__V1__Heartbeat message = PADDOCK__INTERNAL__V1__HEARTBEAT__INIT;
    pd_host_labels_put(&message.base, list, &arena);
    return pd_host_labels_check(PD_STRING_MAP(&message, labels), err) < 0 ? pd_wrap(err, "labels")
                                                                          : 0;
}

static int run(pd_service *service, const void *loaded, pd_error *err)
{
    const worker_settings *settings = loaded;
    pd_identity identity;
    pd_auto(pd_renewer) pd_renewer *renewer = NULL;
    service->tls.renews = settings->renews;
    if (check_labels(settings->labels, err) < 0 ||
        read_host_id(service->tls.cert_file, &identity, err) < 0 ||
        pd_renewer_start(service->rpc, &service->tls, settings->scheduler_address, &renewer, err) <
            0)
        return -1;
    pd_auto(pd_token_key) pd_token_key *grant_key =
        pd_token_key_load_public(settings->grant_public_key_file, err);
    pd_auto(pd_bus) pd_bus *bus =
        grant_key ? pd_bus_connect(settings->nats_url, &service->tls, err) : NULL;
    if (!bus)
        return -1;
    pd_auto(store) store *remote =
        store_connect(service->loop, service->rpc, &service->tls, settings->store_address,
                      settings->scheduler_address, err);
    pd_auto(pd_rpc_channel) pd_rpc_channel *broker =
        remote ? pd_rpc_connect(service->rpc, settings->broker_address, &service->tls,
                                "credential-broker." PD_IDENTITY_DOMAIN, err)
               : NULL;
    pd_auto(pd_rpc_channel) pd_rpc_channel *governor =
        broker ? pd_rpc_connect(service->rpc, settings->governor_address, &service->tls,
                                "governor." PD_IDENTITY_DOMAIN, err)
               : NULL;
    pd_auto(worker) worker *host =
        governor ? worker_open(service->loop, remote, broker, governor, settings, err) : NULL;
    if (!host)
        return -1;

    pd_auto(relay) relay *calls = relay_new(host->table, grant_key, identity.host);
    pd_auto(control) control *commands = control_new(host);
    pd_auto(pd_rpc_server) pd_rpc_server *server = pd_rpc_server_new(service->rpc, CONTROL_THREADS);
    control_serve(commands, server);
    relay_serve(calls, server);
    if (pd_rpc_server_start(server, settings->listen, &service->tls, err) < 0)
        return -1;

    pd_autofree char *address =
        pd_service_address(settings->listen, settings->advertise, pd_rpc_server_port(server));
    pd_auto(heartbeat) heartbeat *beats = heartbeat_start(host, bus, identity.host, address);
    const runtime_info *info = runtime_describe(host->rt);
    pd_log_info("host %s serves at %s with %s: %s", identity.host, address, info->name,
                info->reason);
    pd_readiness_depend(service->readiness,
                        (pd_dependency){"nats", pd_bus_check, bus, .vital = true});
    service->sample = (pd_service_hook){gauges_sample, host};
    pd_service_wait(service);
    worker_interrupt(host);
    return 0;
}

int main(int argc, char **argv)
{
    static const pd_service_spec spec = {
        .name = "host-worker",
        .summary = "Runs one host's sandboxes and its warm pool.",
        .options = options,
        .settings_size = sizeof(worker_settings),
        .skips_wiping = true,
        .run = run,
    };
    return pd_service_main(&spec, argc, argv);
}
