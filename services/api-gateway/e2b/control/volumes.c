#include "services/api-gateway/e2b/control/volumes.h"

#include "common/message/message.h"
#include "paddock/v1/volumes.methods.h"
#include "services/api-gateway/e2b/control/query.h"
#include "services/api-gateway/e2b/control/settings.h"
#include "services/api-gateway/e2b/control/volume_forms.h"

#define PAGE_SIZE 1000

static void reply_created(struct e2b_call *call, const void *response)
{
    const Paddock__V1__CreateVolumeResponse *created = response;
    e2b_reply(call, 201, e2b_describe_volume(created->volume, true));
}

static int create_volume(struct e2b_call *call, json_t *body, pd_error *err)
{
    E2b__NewVolumeBody *volume;
    if (e2b_decode(&e2b__new_volume_body__descriptor, body, call->arena, &volume, err) < 0)
        return -1;
    Paddock__V1__CreateVolumeRequest request = PADDOCK__V1__CREATE_VOLUME_REQUEST__INIT;
    request.name = volume->name;
    request.idempotency_key = e2b_idempotency_key(call);
    e2b_ask(call, &pd_method_create_volume, &request.base, reply_created);
    return 0;
}

static void reply_found(struct e2b_call *call, const void *response)
{
    const Paddock__V1__GetVolumeResponse *found = response;
    e2b_reply(call, 200, e2b_describe_volume(found->volume, true));
}

static int get_volume(struct e2b_call *call, pd_error *err)
{
    (void)err;
    Paddock__V1__GetVolumeRequest request = PADDOCK__V1__GET_VOLUME_REQUEST__INIT;
    request.volume = call->id;
    e2b_ask(call, &pd_method_get_volume, &request.base, reply_found);
    return 0;
}

/* E2B's list has no pages, so the native ones are kept until the last has come. */
struct page {
    const Paddock__V1__ListVolumesResponse *response;
    const struct page *previous;
};

static json_t *describe_pages(const struct page *last)
{
    if (!last)
        return json_array();
    json_t *volumes = describe_pages(last->previous);
    for (size_t i = 0; i < last->response->n_volumes; i++)
        json_array_append_new(volumes, e2b_describe_volume(last->response->volumes[i], false));
    return volumes;
}

static e2b_response_step keep_page;

static void ask_for_page(struct e2b_call *call, char *token)
{
    Paddock__V1__ListVolumesRequest request = PADDOCK__V1__LIST_VOLUMES_REQUEST__INIT;
    request.page_size = PAGE_SIZE;
    request.page_token = token;
    e2b_ask(call, &pd_method_list_volumes, &request.base, keep_page);
}

static void keep_page(struct e2b_call *call, const void *response)
{
    struct page *page = pd_arena_new(call->arena, struct page);
    *page = (struct page){pd_message_copy(call->arena, response), call->kept};
    call->kept = page;
    if (*page->response->next_page_token)
        ask_for_page(call, page->response->next_page_token);
    else
        e2b_reply(call, 200, describe_pages(page));
}

static int list_volumes(struct e2b_call *call, pd_error *err)
{
    /* A caller may go on to delete all that is listed, so a filter must not be ignored. */
    if (e2b_check_query(&call->query, (const char *[]){NULL}, err) < 0)
        return -1;
    ask_for_page(call, "");
    return 0;
}

static int delete_volume(struct e2b_call *call, pd_error *err)
{
    (void)err;
    Paddock__V1__DeleteVolumeRequest request = PADDOCK__V1__DELETE_VOLUME_REQUEST__INIT;
    request.volume = call->id;
    e2b_ask(call, &pd_method_delete_volume, &request.base, e2b_reply_done);
    return 0;
}

const struct e2b_route e2b_volume_routes[] = {
    {"GET", "/volumes", .serve = list_volumes},
    {"POST", "/volumes", .serve_body = create_volume},
    {"GET", "/volumes/?*", .serve = get_volume},
    {"DELETE", "/volumes/?*", .serve = delete_volume},
    {NULL},
};
