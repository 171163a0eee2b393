#include "services/api-gateway/dispatch/standby.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/map.h"
#include "common/base/metrics.h"
#include "common/message/message.h"
#include "paddock/internal/v1/standby.methods.h"

/* So that a round is over well within the lifetime of a route. */
enum { PAGES_PER_ROUND = 40 };
/* Between rounds of a single page, which are most of what a fleet at rest does. The first leaves a
 * key's answer well within its lifetime. */
enum { SHORT_LIST_MS = 2 * STANDBY_PAGE_MS, EMPTY_LIST_MS = 4 * STANDBY_PAGE_MS };

static pd_metric held = {"paddock_gateway_standby_answers",
                         PD_GAUGE,
                         "Keys and routes that are kept for an outage of the scheduler.",
                         {"kind"}};

struct standby {
    struct standby_source source;
    struct cache_source cache;
    pd_map entries;
    pd_list by_age;
    pd_unary *call;
    char *page_token; /* NULL between rounds */
    int64_t round_start_ms;
    int64_t asked_ms;
    int64_t next_page_ms;
    /* The last time at which the scheduler was not known to be away. */
    int64_t contact_ms;
    bool in_outage;
};

struct entry {
    pd_list link;
    char *key;
    int64_t asked_ms;
    size_t length;
    uint8_t response[];
};

struct standby *standby_new(const struct standby_source *source, const struct cache_source *cache)
{
    struct standby *standby = pd_new(struct standby);
    *standby = (struct standby){*source, *cache};
    pd_list_init(&standby->by_age);
    return standby;
}

static void entry_free(void *value)
{
    struct entry *entry = value;
    pd_list_remove(&entry->link);
    free(entry->key);
    free(entry);
}

void standby_free(struct standby *standby)
{
    if (!standby)
        return;
    pd_unary_cancel(standby->call);
    pd_map_done(&standby->entries, entry_free);
    free(standby->page_token);
    free(standby);
}

void standby_drop(struct standby *standby, const char *key)
{
    struct entry *entry = standby ? pd_map_remove(&standby->entries, key) : NULL;
    if (entry)
        entry_free(entry);
}

void standby_note_contact(struct standby *standby, int64_t asked_ms)
{
    if (standby)
        standby->contact_ms = PD_MAX(standby->contact_ms, asked_ms);
}

static void keep(struct standby *standby, const Paddock__Internal__V1__NamedAnswer *answer)
{
    standby_drop(standby, answer->name);
    if (standby->entries.count >= STANDBY_CAPACITY || answer->response.len == 0)
        return;
    struct entry *entry = pd_alloc(sizeof *entry + answer->response.len);
    entry->key = pd_strdup(answer->name);
    entry->asked_ms = standby->asked_ms;
    entry->length = answer->response.len;
    memcpy(entry->response, answer->response.data, entry->length);
    pd_list_append(&standby->by_age, &entry->link);
    pd_map_put(&standby->entries, entry->key, entry);
}

/* What a whole round has not listed is gone. */
static void end_round(struct standby *standby)
{
    PD_LIST_EACH (node, &standby->by_age) {
        struct entry *entry = PD_CONTAINER(node, struct entry, link);
        if (entry->asked_ms >= standby->round_start_ms)
            break;
        standby_drop(standby, entry->key);
    }
    pd_metric_set(&held, PD_LABELS(standby->source.label), (double)standby->entries.count);
    if (standby->asked_ms == standby->round_start_ms)
        standby->next_page_ms =
            standby->asked_ms + (standby->entries.count ? SHORT_LIST_MS : EMPTY_LIST_MS);
}

static void on_page(void *user, const void *response, const pd_error *err)
{
    struct standby *standby = user;
    const Paddock__Internal__V1__ListAnswersResponse *page = response;
    standby->call = NULL;
    /* A scheduler that refuses is not away, so the answers age. */
    standby->in_outage = err && (err->code == PD_UNAVAILABLE || err->code == PD_DEADLINE_EXCEEDED);
    if (!standby->in_outage)
        standby_note_contact(standby, standby->asked_ms);
    if (!page)
        return;
    for (size_t i = 0; i < page->n_answers; i++)
        keep(standby, page->answers[i]);
    free(standby->page_token);
    standby->page_token = *page->next_page_token ? pd_strdup(page->next_page_token) : NULL;
    if (!standby->page_token)
        end_round(standby);
}

void standby_tend(struct standby *standby, int64_t now_ms)
{
    if (standby->call || now_ms < standby->next_page_ms)
        return;
    standby->asked_ms = now_ms;
    standby->next_page_ms = now_ms + STANDBY_PAGE_MS;
    if (!standby->in_outage)
        standby_note_contact(standby, now_ms);
    Paddock__Internal__V1__ListAnswersRequest request =
        PADDOCK__INTERNAL__V1__LIST_ANSWERS_REQUEST__INIT;
    request.kind = standby->source.kind;
    request.page_size =
        PD_MAX(standby->source.min_page_size, (uint32_t)(standby->entries.count / PAGES_PER_ROUND));
    if (standby->page_token)
        request.page_token = standby->page_token;
    else
        standby->round_start_ms = now_ms;
    const struct cache_source *cache = &standby->cache;
    standby->call =
        pd_unary_start(cache->open(cache->user, &pd_method_list_answers), &request.base,
                       pd_method_list_answers.response, cache->timeout_ms, on_page, standby);
}

const void *standby_get(const struct standby *standby, const char *key, int64_t *asked_ms,
                        pd_arena *arena)
{
    const struct entry *entry = pd_map_get(&standby->entries, key);
    void *response;
    if (!entry ||
        pd_message_decode(standby->cache.method->response, entry->response, entry->length, arena,
                          &response, NULL) < 0 ||
        entry->asked_ms + standby->cache.lifetime_ms(response) <= standby->contact_ms)
        return NULL;
    *asked_ms = entry->asked_ms;
    return response;
}
