#include "services/api-gateway/e2b/control/secret_forms.h"

#include "common/base/text.h"
#include "common/message/message.h"
#include "e2b/api.pb-c.h"
#include "services/api-gateway/e2b/control/query.h"
#include "services/api-gateway/e2b/control/settings.h"
#include "services/api-gateway/e2b/control/times.h"

static const struct e2b_lacking secret_settings[] = {
    {"randomizedPlaceholder", "false", "randomized placeholders"},
    {NULL},
};

static Paddock__V1__SecretValue *read_value(char *text, pd_arena *arena, pd_error *err)
{
    if (!*text) {
        pd_error_set(err, PD_INVALID_ARGUMENT, "", "value is missing or empty");
        return NULL;
    }
    Paddock__V1__SecretValue *value = pd_message_new(arena, &paddock__v1__secret_value__descriptor);
    value->kind_case = PADDOCK__V1__SECRET_VALUE__KIND_TOKEN;
    value->token = text;
    return value;
}

int e2b_read_new_secret(json_t *body, pd_arena *arena, Paddock__V1__CreateSecretRequest *request,
                        pd_error *err)
{
    E2b__NewSecretBody *secret;
    if (e2b_drop_settings(body, secret_settings, err) < 0 ||
        e2b_decode(&e2b__new_secret_body__descriptor, body, arena, &secret, err) < 0 ||
        !(request->value = read_value(secret->value, arena, err)))
        return -1;
    request->name = pd_text_lower(secret->name);
    /* E2B's secrets name no hosts: a sandbox's `rules` say where each goes. */
    request->binding = pd_message_new(arena, &paddock__v1__secret_binding__descriptor);
    request->binding->any_header_rule = true;
    pd_message_put_all(&request->base, "labels", PD_STRING_MAP(secret, metadata), arena);
    return 0;
}

int e2b_read_secret_update(json_t *body, pd_arena *arena, Paddock__V1__UpdateSecretRequest *request,
                           pd_error *err)
{
    E2b__SecretUpdateBody *update;
    if (e2b_decode(&e2b__secret_update_body__descriptor, body, arena, &update, err) < 0 ||
        !(request->value = read_value(update->value, arena, err)))
        return -1;
    if (!json_is_object(json_object_get(body, "metadata")))
        return 0;
    request->labels =
        pd_message_new(arena, &paddock__v1__update_secret_request__labels__descriptor);
    pd_message_put_all(&request->labels->base, "labels", PD_STRING_MAP(update, metadata), arena);
    return 0;
}

int e2b_read_secret_list(const pd_url_query *query, Paddock__V1__ListSecretsRequest *request,
                         pd_error *err)
{
    if (e2b_check_query(query, (const char *[]){"limit", "nextToken", NULL}, err) < 0)
        return -1;
    return e2b_read_page(query, &request->page_size, &request->page_token, err);
}

int e2b_read_secret_query(const pd_url_query *query, bool *with_placeholder, pd_error *err)
{
    *with_placeholder = true;
    if (e2b_check_query(query, (const char *[]){"includePlaceholder", NULL}, err) < 0)
        return -1;
    return e2b_read_flag(query, "includePlaceholder", with_placeholder, err);
}

json_t *e2b_describe_secret(const Paddock__V1__Secret *secret, bool with_placeholder)
{
    json_t *metadata = json_object();
    for (size_t i = 0; i < secret->n_labels; i++)
        json_object_set_new(metadata, secret->labels[i]->key,
                            json_string(secret->labels[i]->value));
    json_t *placeholder =
        with_placeholder ? json_sprintf(E2B_SECRET_OPEN "%s}", secret->name) : NULL;
    return json_pack("{ss ss sI so so so sb so*}", "secretID", secret->id, "name", secret->name,
                     "currentVersion", (json_int_t)secret->version, "metadata", metadata,
                     "createdAt", e2b_describe_time(secret->create_time), "updatedAt",
                     e2b_describe_time(secret->update_time), "randomizedPlaceholder", false,
                     "placeholder", placeholder);
}
