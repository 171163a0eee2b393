#include "services/scheduler/policy/stock.h"

#include "common/base/map.h"
#include "common/base/text.h"
#include "common/template/stock.h"
#include "services/scheduler/policy/request.h"

#define MAX_LISTED_TEMPLATES 10

const stock_template *stock_find(const host_report *report, const char *name)
{
    for (size_t i = 0; i < report->n_templates; i++)
        if (pd_text_equal(report->templates[i]->name, name))
            return report->templates[i];
    return NULL;
}

bool stock_has(struct host_list hosts, const char *name)
{
    for (size_t i = 0; i < hosts.count; i++)
        if (stock_find(hosts.items[i].report, name))
            return true;
    return false;
}

static int last_heard_first(const void *first, const void *second)
{
    const struct host *a = first, *b = second;
    return (a->heartbeat_time < b->heartbeat_time) - (a->heartbeat_time > b->heartbeat_time);
}

stock_template **stock_list(struct host_list hosts, size_t *count, pd_arena *arena)
{
    size_t most = 0;
    for (size_t i = 0; i < hosts.count; i++)
        most += hosts.items[i].report->n_templates;
    stock_template **found = pd_arena_array(arena, most, sizeof *found);
    const struct host *order = hosts_sorted(hosts, last_heard_first, arena);
    pd_map seen = {0};
    *count = 0;
    for (size_t i = 0; i < hosts.count; i++) {
        for (size_t j = 0; j < order[i].report->n_templates; j++) {
            stock_template *template = order[i].report->templates[j];
            if (!pd_map_put(&seen, template->name, template))
                found[(*count)++] = template;
        }
    }
    pd_map_done(&seen, NULL);
    return found;
}

struct shape stock_default_shape(struct host_list hosts, const char *name)
{
    const stock_template *latest = NULL;
    int64_t heard = INT64_MIN;
    for (const struct host *host = hosts.items; host < hosts.items + hosts.count; host++) {
        const stock_template *template = stock_find(host->report, name);
        if (template && host->heartbeat_time > heard) {
            latest = template;
            heard = host->heartbeat_time;
        }
    }
    return latest && latest->record && latest->record->shape ? shape_of(latest->record->shape)
                                                             : DEFAULT_SHAPE;
}

static const char *list_templates(struct host_list hosts, pd_arena *arena)
{
    size_t count;
    stock_template **known = stock_list(hosts, &count, arena);
    pd_autobuffer pd_buffer list = {0};
    for (size_t i = 0; i < PD_MIN(count, MAX_LISTED_TEMPLATES); i++)
        pd_buffer_printf(&list, "%s%s", i ? ", " : "", known[i]->name);
    if (count > MAX_LISTED_TEMPLATES)
        pd_buffer_printf(&list, " and %zu more", count - MAX_LISTED_TEMPLATES);
    return count ? pd_arena_strdup(arena, pd_buffer_text(&list)) : "none";
}

const char *stock_advise(struct host_list hosts, const char *missing, pd_arena *arena)
{
    const char *remedy = pd_stock_remedy(missing);
    return remedy ? remedy
                  : pd_arena_format(arena, "the hosts have: %s", list_templates(hosts, arena));
}
