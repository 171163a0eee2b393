#include "services/tool-gateway/registry/refresh.h"

#include "common/base/clock.h"
#include "common/base/metrics.h"
#include "common/base/text.h"
#include "common/message/time.h"
#include "services/tool-gateway/tables/tools.h"
#include "services/tool-gateway/trail.h"

static pd_metric holds = {"paddock_tool_holds_total", PD_COUNTER,
                          "Times that a server's list had tools that were new or had changed."};

int refresh_store(const struct tables *tables, const struct server *server, struct listing *listing,
                  bool accept, const char **held, pd_error *err)
{
    struct server stored;
    if (servers_find(tables, server->settings->name, &stored, err) < 0)
        return -1;
    if (!pd_text_equal(stored.version, server->version))
        return pd_fail(err, PD_ABORTED, "its settings have just changed; try again");
    return tools_store(tables, listing, accept, held, err);
}

void refresh_report(const struct errand *errand, const char *held)
{
    if (pd_text_empty(held))
        return;
    pd_metric_add(&holds, NULL, 1);
    struct deed deed = {errand->gateway, errand->tables.arena, errand->tables.tenant_id};
    deed_describe(&deed, "held", errand->server.settings->name);
    deed_detail(&deed, "tools", held);
    deed_end(&deed, "ok", NULL);
}

struct refreshing {
    const struct server *server;
    struct listing *listing;
    const char *held;
};

static int store(const struct tables *tables, void *user, pd_error *err)
{
    struct refreshing *self = user;
    return refresh_store(tables, self->server, self->listing, false, &self->held, err);
}

int refresh_if_due(struct errand *errand, pd_error *err)
{
    const Paddock__V1__ToolServer *settings = errand->server.settings;
    int64_t age_ms = (pd_wall_us() - pd_timestamp_us(settings->refresh_time)) / 1000;
    if (PD_MAX(age_ms, 0) < pd_duration_ms(settings->refresh_interval) &&
        !errand_suspects_change(errand))
        return 0;
    scoped_listing struct listing listing = {settings};
    struct refreshing self = {&errand->server, &listing};
    if (errand_list(errand, &listing, err) < 0)
        return -1;
    if (tables_change(&errand->tables, store, &self, err) < 0) {
        errand_doubt(errand);
        return -1;
    }
    refresh_report(errand, self.held);
    return 0;
}
