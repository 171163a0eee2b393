#include "services/api-gateway/e2b/control/secrets.h"

#include "paddock/v1/secrets.methods.h"
#include "services/api-gateway/e2b/control/secret_forms.h"

static void reply_created(struct e2b_call *call, const void *response)
{
    const Paddock__V1__CreateSecretResponse *created = response;
    e2b_reply(call, 201, e2b_describe_secret(created->secret, true));
}

static int create_secret(struct e2b_call *call, json_t *body, pd_error *err)
{
    Paddock__V1__CreateSecretRequest request = PADDOCK__V1__CREATE_SECRET_REQUEST__INIT;
    if (e2b_read_new_secret(body, call->arena, &request, err) < 0)
        return -1;
    request.idempotency_key = e2b_idempotency_key(call);
    e2b_ask(call, &pd_method_create_secret, &request.base, reply_created);
    return 0;
}

static void reply_updated(struct e2b_call *call, const void *response)
{
    const Paddock__V1__UpdateSecretResponse *updated = response;
    e2b_reply(call, 200, e2b_describe_secret(updated->secret, true));
}

static int update_secret(struct e2b_call *call, json_t *body, pd_error *err)
{
    Paddock__V1__UpdateSecretRequest request = PADDOCK__V1__UPDATE_SECRET_REQUEST__INIT;
    request.secret = call->id;
    if (e2b_read_secret_update(body, call->arena, &request, err) < 0)
        return -1;
    request.idempotency_key = e2b_idempotency_key(call);
    e2b_ask(call, &pd_method_update_secret, &request.base, reply_updated);
    return 0;
}

static void reply_found(struct e2b_call *call, const void *response)
{
    const Paddock__V1__GetSecretResponse *found = response;
    const bool *with_placeholder = call->kept;
    e2b_reply(call, 200, e2b_describe_secret(found->secret, *with_placeholder));
}

static int get_secret(struct e2b_call *call, pd_error *err)
{
    bool *with_placeholder = call->kept = pd_arena_new(call->arena, bool);
    if (e2b_read_secret_query(&call->query, with_placeholder, err) < 0)
        return -1;
    Paddock__V1__GetSecretRequest request = PADDOCK__V1__GET_SECRET_REQUEST__INIT;
    request.secret = call->id;
    e2b_ask(call, &pd_method_get_secret, &request.base, reply_found);
    return 0;
}

static void reply_list(struct e2b_call *call, const void *response)
{
    const Paddock__V1__ListSecretsResponse *page = response;
    json_t *secrets = json_array();
    for (size_t i = 0; i < page->n_secrets; i++)
        json_array_append_new(secrets, e2b_describe_secret(page->secrets[i], true));
    e2b_reply_page(call, secrets, page->next_page_token);
}

static int list_secrets(struct e2b_call *call, pd_error *err)
{
    Paddock__V1__ListSecretsRequest request = PADDOCK__V1__LIST_SECRETS_REQUEST__INIT;
    if (e2b_read_secret_list(&call->query, &request, err) < 0)
        return -1;
    e2b_ask(call, &pd_method_list_secrets, &request.base, reply_list);
    return 0;
}

static int delete_secret(struct e2b_call *call, pd_error *err)
{
    (void)err;
    Paddock__V1__DeleteSecretRequest request = PADDOCK__V1__DELETE_SECRET_REQUEST__INIT;
    request.secret = call->id;
    e2b_ask(call, &pd_method_delete_secret, &request.base, e2b_reply_done);
    return 0;
}

const struct e2b_route e2b_secret_routes[] = {
    {"GET", "/secrets", .serve = list_secrets},
    {"POST", "/secrets", .serve_body = create_secret},
    {"GET", "/secrets/?*", .serve = get_secret},
    {"POST", "/secrets/?*", .serve_body = update_secret},
    {"DELETE", "/secrets/?*", .serve = delete_secret},
    {NULL},
};
