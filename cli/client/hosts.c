#include "cli/client/hosts.h"

#include <inttypes.h>

#include "common/base/text.h"

int list_hosts(client *api, pd_arena *arena, host_list *hosts, pd_error *err)
{
    Paddock__V1__ListHostsRequest request = PADDOCK__V1__LIST_HOSTS_REQUEST__INIT;
    return client_list(api, &pd_method_list_hosts, &request.base, arena, &hosts->items,
                       &hosts->count, err);
}

int clear_host_cache(client *api, const char *id, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    Paddock__V1__ClearHostCacheRequest request = PADDOCK__V1__CLEAR_HOST_CACHE_REQUEST__INIT;
    request.host_id = (char *)id;
    return client_call(api, &pd_method_clear_host_cache, &request.base, &arena, NULL, err);
}

Paddock__V1__Host *find_host(const host_list *hosts, const char *id)
{
    for (size_t i = 0; i < hosts->count; i++)
        if (pd_text_equal(hosts->items[i]->id, id))
            return hosts->items[i];
    return NULL;
}

static const char *host_state(const Paddock__V1__Host *host)
{
    if (host->draining && host->ready)
        return host->sandbox_count ? "draining" : "drained";
    if (host->cordoned)
        return host->ready ? "cordoned" : "cordoned, not ready";
    return host->ready ? "ready" : "not ready";
}

void print_hosts(const host_list *hosts)
{
    cli_autotable cli_table table = {.columns = 6};
    CLI_ROW(&table, "HOST", "STATE", "RUNTIME", "SANDBOXES", "POOL", "MEMORY");
    for (size_t i = 0; i < hosts->count; i++) {
        const Paddock__V1__Host *host = hosts->items[i];
        cli_table_cell(&table, "%s", host->id);
        cli_table_cell(&table, "%s", host_state(host));
        cli_table_cell(&table, "%s", host->runtime);
        cli_table_cell(&table, "%u", host->sandbox_count);
        cli_table_cell(&table, "%u/%u", host->pooled_count, host->pool_size);
        cli_table_cell(&table, "%" PRIu64 "/%" PRIu64 " MiB", host->memory_used_mib,
                       host->total_memory_mib);
    }
    cli_table_print(&table, stdout);
}
