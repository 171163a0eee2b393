#include "services/api-gateway/e2b/control/volumes.h"

#include "common/message/message.h"
#include "paddock/v1/volumes.methods.h"
#include "services/api-gateway/e2b/control/gathered.h"
#include "services/api-gateway/e2b/control/query.h"
#include "services/api-gateway/e2b/control/settings.h"
#include "services/api-gateway/e2b/control/volume_forms.h"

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

static json_t *describe_page(const void *response)
{
    const Paddock__V1__ListVolumesResponse *page = response;
    json_t *volumes = json_array();
    for (size_t i = 0; i < page->n_volumes; i++)
        json_array_append_new(volumes, e2b_describe_volume(page->volumes[i], false));
    return volumes;
}

static int list_volumes(struct e2b_call *call, pd_error *err)
{
    /* A caller may go on to delete all that is listed, so a filter must not be ignored. */
    if (e2b_check_query(&call->query, (const char *[]){NULL}, err) < 0)
        return -1;
    Paddock__V1__ListVolumesRequest *request =
        pd_message_new(call->arena, &paddock__v1__list_volumes_request__descriptor);
    e2b_gather_reply(call, (struct e2b_gathered){&pd_method_list_volumes, &request->base,
                                                 &request->page_token, describe_page});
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
