#include "services/scheduler/scheduler.h"

#define AT(member) offsetof(struct scheduler_settings, member)

static const pd_option options[] = {
    {"listen", PD_OPTION_TEXT, AT(listen), "Where gateways reach it, as HOST:PORT.",
     .required = true},
    {"database.url", PD_OPTION_TEXT, AT(database_url),
     "A Postgres database in which it may make its tables.", .required = true},
    {"database.connections", PD_OPTION_NUMBER, AT(database_connections),
     "The most connections that it opens to Postgres.", "16", .min = 2, .max = 1000},
    {"nats.url", PD_OPTION_TEXT, AT(nats_url), "A NATS server with JetStream, as tls://HOST:PORT.",
     .required = true},
    {"grant.private_key_file", PD_OPTION_TEXT, AT(grant_key_file),
     "The P-256 key, in PEM form, that signs grants.", .required = true},
    {"access_token.secret_file", PD_OPTION_TEXT, AT(secret_file),
     "At least 32 secret bytes, the same for all replicas.", .required = true},
    {"bootstrap.key_file", PD_OPTION_TEXT, AT(bootstrap_key_file),
     "An API key, which becomes the operator's key of the tenant `default`.", .required = true},
    {"store.address", PD_OPTION_TEXT, AT(store_address), "The snapshot store, as HOST:PORT.",
     .required = true},
    {"broker.address", PD_OPTION_TEXT, AT(broker_address), "The credential broker, as HOST:PORT.",
     .required = true},
    {"governor.address", PD_OPTION_TEXT, AT(governor_address), "The governor, as HOST:PORT.",
     .required = true},
    {"builder.address", PD_OPTION_TEXT, AT(builder_address), "The template builder, as HOST:PORT.",
     .required = true},
    {"tools.address", PD_OPTION_TEXT, AT(tools_address),
     "The tool-gateway, as HOST:PORT, if the fleet has one."},
    {"join.authority_file", PD_OPTION_TEXT, AT(join.authority_file),
     "The certificate and key of the fleet's CA, or of one below it. Without it, no host can "
     "join."},
    {"join.certificate_lifetime", PD_OPTION_DURATION, AT(join.certificate_lifetime_ms),
     "How long a joined host's certificates last. It renews them after a third of that.", "30d",
     .min = 10000, .max = UINT64_C(3650) * 24 * 3600 * 1000},
    {"join.scheduler_address", PD_OPTION_TEXT, AT(join.scheduler_address),
     "Where a host that joins reaches the scheduler, as HOST:PORT."},
    {"join.nats_url", PD_OPTION_TEXT, AT(join.nats_url), "The same, if not at nats.url."},
    {"join.store_address", PD_OPTION_TEXT, AT(join.store_address),
     "The same, if not at store.address."},
    {"join.broker_address", PD_OPTION_TEXT, AT(join.broker_address),
     "The same, if not at broker.address."},
    {"join.governor_address", PD_OPTION_TEXT, AT(join.governor_address),
     "The same, if not at governor.address."},
    {"join.tools_address", PD_OPTION_TEXT, AT(join.tools_address),
     "The same, if not at tools.address."},
    PD_WEB_UPSTREAM_OPTIONS(AT(web)),
    {"retention.tiers", PD_OPTION_TEXT, AT(retention_tiers),
     "The rolling snapshots of a sandbox that does not choose, as INTERVAL:KEEP_FOR,...",
     "1m:1h,1h:1d,6h:7d", .required = true},
    {"retention.max_size", PD_OPTION_MEBIBYTES, AT(retention_max_mib),
     "What the history of such a sandbox may add to the store.", "50G", .min = 1, .max = 1 << 30},
    {"clock.offset_file", PD_OPTION_TEXT, AT(clock_offset_file),
     "For tests: a file with a duration that is added to the clock of snapshots."},
    {"host.lease", PD_OPTION_DURATION, AT(lease_ms),
     "How long a host may be silent and unreachable before it is given up as lost. "
     "Its sandboxes' egress closes a tenth earlier.",
     "2m", .min = 5000},
    {"faults.no_fencing", PD_OPTION_BOOL, AT(no_fencing),
     "For tests: the leases of egress and routes never end, so a lost host's VMs stay in use.",
     "false"},
    {0},
};

int main(int argc, char **argv)
{
    static const pd_service_spec spec = {
        .name = "scheduler",
        .summary = "Keeps tenants, hosts and sandboxes, and makes the hosts match its records.",
        .options = options,
        .settings_size = sizeof(struct scheduler_settings),
        .run = scheduler_run,
    };
    return pd_service_main(&spec, argc, argv);
}
