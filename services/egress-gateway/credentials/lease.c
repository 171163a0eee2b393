#include "services/egress-gateway/credentials/lease.h"

#include <stdlib.h>
#include <strings.h>

#include "common/base/text.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "common/policy/secret_name.h"

static void add_needles(pd_needle_set *set, const Paddock__V1__SecretValue *value, pd_arena *arena)
{
    if (value && value->kind_case == PADDOCK__V1__SECRET_VALUE__KIND_TOKEN)
        pd_needles_add(set, value->token, arena);
    if (value && value->kind_case == PADDOCK__V1__SECRET_VALUE__KIND_AWS) {
        pd_needles_add(set, value->aws->access_key_id, arena);
        pd_needles_add(set, value->aws->secret_access_key, arena);
        pd_needles_add(set, value->aws->session_token, arena);
    }
}

static bool is_complete(const Paddock__Internal__V1__LeasedSecret *given)
{
    return given->secret && given->secret->binding && given->value &&
           given->value->kind_case != PADDOCK__V1__SECRET_VALUE__KIND__NOT_SET;
}

static void copy_secret(const Paddock__Internal__V1__LeasedSecret *given, leased *copy,
                        pd_arena *arena)
{
    const Paddock__V1__SecretValue *value = given->value;
    copy->description = pd_message_copy(arena, &given->secret->base);
    if (value->kind_case == PADDOCK__V1__SECRET_VALUE__KIND_TOKEN)
        copy->token = pd_arena_strdup(arena, value->token);
    else
        copy->aws = (aws_key){pd_arena_strdup(arena, value->aws->access_key_id),
                              pd_arena_strdup(arena, value->aws->secret_access_key),
                              pd_arena_strdup(arena, value->aws->session_token)};
    add_needles(&copy->needles, value, arena);
    add_needles(&copy->needles, given->previous_value, arena);
}

lease *lease_new(const Paddock__Internal__V1__LeaseSecretsResponse *answer,
                 const char *const *names)
{
    lease *made = pd_new(lease);
    size_t most = PD_MIN(answer->n_secrets, PD_MAX_POLICY_SECRETS);
    made->holders = 1;
    made->secrets = pd_arena_array(&made->arena, most, sizeof *made->secrets);
    for (size_t i = 0; i < most; i++) {
        const Paddock__Internal__V1__LeasedSecret *given = answer->secrets[i];
        if (is_complete(given) && pd_secret_names_include(names, given->secret->name))
            copy_secret(given, &made->secrets[made->count++], &made->arena);
    }
    return made;
}

lease *lease_hold(lease *held)
{
    if (held)
        held->holders++;
    return held;
}

void lease_release(lease *held)
{
    if (!held || --held->holders > 0)
        return;
    pd_arena_wipe(&held->arena);
    free(held);
}

bool lease_is_same(const lease *held, const Paddock__Internal__V1__LeaseSecretsResponse *answer)
{
    if (held->count != answer->n_secrets)
        return false;
    for (size_t i = 0; i < held->count; i++) {
        const Paddock__V1__Secret *old = held->secrets[i].description;
        const Paddock__V1__Secret *new = answer->secrets[i]->secret;
        if (!new || !pd_text_equal(old->id, new->id) || old->version != new->version ||
            pd_timestamp_us(old->update_time) != pd_timestamp_us(new->update_time))
            return false;
    }
    return true;
}

const leased *lease_find(const lease *held, const char *name)
{
    for (size_t i = 0; held && i < held->count; i++)
        if (strcasecmp(held->secrets[i].description->name, name) == 0)
            return &held->secrets[i];
    return NULL;
}
