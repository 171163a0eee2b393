#include "services/api-gateway/e2b/control/gathered.h"

#include "common/message/message.h"

/* Pages are kept as messages, which go with the arena if the client leaves. */
struct page {
    const ProtobufCMessage *response;
    struct page *next;
};

struct gathering {
    struct e2b_gathered list;
    struct page *first;
    struct page **end;
};

static json_t *describe_all(const struct gathering *gathering)
{
    json_t *all = json_array();
    for (const struct page *page = gathering->first; page; page = page->next) {
        pd_auto(json_t) json_t *items = gathering->list.describe_page(page->response);
        json_array_extend(all, items);
    }
    return all;
}

static void keep_page(struct e2b_call *call, const void *response)
{
    struct gathering *gathering = call->kept;
    struct page *page = *gathering->end = pd_arena_new(call->arena, struct page);
    page->response = pd_message_copy(call->arena, response);
    gathering->end = &page->next;
    const char *token = pd_message_string(page->response, "next_page_token");
    *gathering->list.page_token = (char *)token;
    if (*token)
        e2b_ask(call, gathering->list.method, gathering->list.request, keep_page);
    else
        e2b_reply(call, 200, describe_all(gathering));
}

void e2b_gather_reply(struct e2b_call *call, struct e2b_gathered list)
{
    struct gathering *gathering = call->kept = pd_arena_new(call->arena, struct gathering);
    *gathering = (struct gathering){list, .end = &gathering->first};
    e2b_ask(call, list.method, list.request, keep_page);
}
