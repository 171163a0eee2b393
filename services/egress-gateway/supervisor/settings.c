#include "services/egress-gateway/supervisor/settings.h"

#include <string.h>

#define AT(member) offsetof(gateway_settings, member)
#define SEPARATORS ", \t\r\n"

const pd_option gateway_options[] = {
    {"listen", PD_OPTION_TEXT, AT(listen), "Where to listen, as HOST:PORT.", .required = true},
    {"advertise", PD_OPTION_TEXT, AT(advertise),
     "Where the scheduler reaches it, if not at the address that it listens on."},
    {"host_dir", PD_OPTION_TEXT, AT(host_dir), "The folder that it shares with the host-worker.",
     .required = true},
    {"worker_user", PD_OPTION_TEXT, AT(worker_user), "The host-worker's account.",
     .required = true},
    {"scheduler.address", PD_OPTION_TEXT, AT(scheduler_address), "HOST:PORT.", .required = true},
    {"broker.address", PD_OPTION_TEXT, AT(broker_address), "The credential broker's HOST:PORT.",
     .required = true},
    {"governor.address", PD_OPTION_TEXT, AT(governor_address), "HOST:PORT.", .required = true},
    {"dns.resolvers", PD_OPTION_TEXT, AT(resolvers),
     "Name servers, as ADDRESS[:PORT] between commas, if not those of /etc/resolv.conf."},
    {"upstream.proxy", PD_OPTION_TEXT, AT(upstream_proxy),
     "A proxy that takes CONNECT, as http://[USER:PASSWORD@]HOST:PORT."},
    {"upstream.proxy_exceptions", PD_OPTION_TEXT, AT(upstream_proxy_exceptions),
     "CIDRs, and names with those below them, that are reached without it; between commas."},
    {"upstream.system_cas", PD_OPTION_TEXT, AT(system_cas),
     "The file of public CAs that may sign a server's certificate.",
     "/etc/ssl/certs/ca-certificates.crt"},
    {"upstream.extra_cas", PD_OPTION_TEXT, AT(extra_cas),
     "A file or a folder with more of them. Both are read again when they change."},
    {"closed_ranges", PD_OPTION_TEXT, AT(closed_ranges),
     "CIDRs between commas, to close besides the private ranges, this host and the fleet."},
    {"limits.connections", PD_OPTION_NUMBER, AT(connections),
     "What a sandbox may have open at once, unless its tenant's grant says otherwise.", "1024",
     .min = 1, .max = 1 << 20},
    {"limits.connections_per_second", PD_OPTION_NUMBER, AT(connections_per_second),
     "The same, for new connections and DNS queries.", "500", .min = 1, .max = 1 << 20},
    {"limits.bandwidth", PD_OPTION_MEBIBYTES, AT(mib_per_second),
     "The same, for what it may send, and receive, each second; 0 for no limit.", "125M",
     .max = 1 << 20},
    {"proxy.linger", PD_OPTION_DURATION, AT(linger_ms),
     "How long a tenant's proxy stays after its last sandbox.", "1m"},
    {"proxy.confirm_timeout", PD_OPTION_DURATION, AT(confirm_timeout_ms),
     "A proxy that takes longer to confirm a change is killed, and started again.", "8s",
     .min = 100},
    {"proxy.memory", PD_OPTION_MEBIBYTES, AT(proxy_memory_mib), "What each proxy may allocate.",
     "4G", .min = 64, .max = 1 << 20},
    {"proxy.first_uid", PD_OPTION_NUMBER, AT(first_uid),
     "The first of the uids and gids for proxies. No account may have them; other hosts may.",
     "1910000000", .min = 1000, .max = 4000000000},
    {"proxy.uid_count", PD_OPTION_NUMBER, AT(uid_count), "How many of them there are.", "16384",
     .min = 1, .max = 1 << 20},
    {"report.entries_per_second", PD_OPTION_NUMBER, AT(entries_per_second),
     "What a sandbox may add to the egress log, in bursts of five seconds' worth.", "1000",
     .min = 1, .max = 1000000},
    {"report.queue_size", PD_OPTION_MEBIBYTES, AT(queue_mib),
     "How much of the log may wait for the governor.", "64M", .min = 1, .max = 16384},
    {0},
};

char **settings_split(const char *list, size_t *count, pd_arena *arena)
{
    char *rest = pd_arena_strdup(arena, list ? list : "");
    char **items = pd_arena_array(arena, strlen(rest) / 2 + 1, sizeof *items);
    *count = 0;
    for (char *item; (item = strsep(&rest, SEPARATORS));)
        if (*item)
            items[(*count)++] = item;
    return items;
}
