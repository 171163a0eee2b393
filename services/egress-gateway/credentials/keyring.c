#include "services/egress-gateway/credentials/keyring.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/policy/match.h"
#include "common/policy/secret_name.h"
#include "services/egress-gateway/credentials/draft.h"
#include "services/egress-gateway/credentials/lending.h"

/* An answer that comes after its lease has ended is of no use; this many in a row are a failure. */
enum { MAX_LATE_ANSWERS = 3 };

struct keyring_wait {
    pd_list link;
    pd_callback *ready;
    void *user;
};

struct keyring {
    sandbox *owner;
    uplink *gateway;
    pd_timer *timer;
    pd_list waits;
    pd_list borrowers;
    size_t held_bytes;

    pd_arena names_arena;
    const char **names;
    /* The bindings' hosts are no secret, and outlast the lease. NULL while they are not known. */
    pd_arena hosts_arena;
    const char **hosts;

    lease *current;
    int64_t end_ms; /* of the newest lease, also after it has been wiped */
    bool lapsed;

    uplink_call *call;
    int64_t asked_ms;
    bool used; /* since then */
    unsigned late_answers;
    pd_error *failure;
};

static void answered(void *user, const Paddock__Internal__V1__GatewayToProxy *answer,
                     const pd_error *failure);

static void ask(keyring *secrets)
{
    Paddock__Internal__V1__ProxyToGateway__LeaseSecrets wanted =
        PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__LEASE_SECRETS__INIT;
    Paddock__Internal__V1__ProxyToGateway question = PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__INIT;
    wanted.sandbox_id = (char *)secrets->owner->id;
    question.kind_case = PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__KIND_LEASE_SECRETS;
    question.lease_secrets = &wanted;
    secrets->asked_ms = pd_monotonic_ms();
    secrets->used = false;
    secrets->call = uplink_ask(secrets->gateway, &question, answered, secrets);
}

/* Wipes what has expired, asks if it is time, and sets the timer. It runs no callback. */
static void tend(keyring *secrets)
{
    int64_t now = pd_monotonic_ms();
    if (now >= secrets->end_ms)
        lease_release(pd_take(secrets->current));
    bool lent = !pd_list_empty(&secrets->borrowers);
    bool in_use = *secrets->names && (lent || secrets->used);
    int64_t refresh_ms = secrets->asked_ms + REFRESH_MS;
    if (!secrets->call && (!pd_list_empty(&secrets->waits) || (in_use && now >= refresh_ms)))
        ask(secrets);

    int64_t next = secrets->current           ? secrets->end_ms
                   : lent && !secrets->lapsed ? secrets->end_ms + GRACE_MS
                                              : INT64_MAX;
    if (in_use && !secrets->call)
        next = PD_MIN(next, refresh_ms);
    if (next == INT64_MAX)
        pd_timer_stop(secrets->timer);
    else
        pd_timer_start(secrets->timer, PD_MAX(next - now, 1));
}

static void review_borrowers(keyring *secrets, lease *news)
{
    pd_list due;
    pd_list_init(&due);
    pd_list_move(&secrets->borrowers, &due);
    lease_hold(news);
    for (pd_list *node; (node = pd_list_shift(&due));) {
        borrower *next = PD_CONTAINER(node, borrower, link);
        pd_list_append(&secrets->borrowers, node);
        next->review(next, news);
    }
    lease_release(news);
}

static void end_waits(keyring *secrets)
{
    pd_list due;
    pd_list_init(&due);
    pd_list_move(&secrets->waits, &due);
    for (pd_list *node; (node = pd_list_shift(&due));) {
        pd_autofree keyring_wait *wait = PD_CONTAINER(node, keyring_wait, link);
        wait->ready(wait->user);
    }
}

static void timer_fired(void *user)
{
    keyring *secrets = user;
    if (!secrets->lapsed && pd_monotonic_ms() >= secrets->end_ms + GRACE_MS) {
        secrets->lapsed = true;
        review_borrowers(secrets, NULL);
    }
    tend(secrets);
}

static void note_hosts(keyring *secrets, const lease *news)
{
    size_t count = 0;
    for (size_t i = 0; i < news->count; i++)
        count += news->secrets[i].description->binding->n_hosts;
    pd_arena_done(&secrets->hosts_arena);
    const char **next = pd_arena_array(&secrets->hosts_arena, count + 1, sizeof *next);
    secrets->hosts = next;
    for (size_t i = 0; i < news->count; i++) {
        const Paddock__V1__SecretBinding *binding = news->secrets[i].description->binding;
        for (size_t j = 0; j < binding->n_hosts; j++)
            *next++ = pd_arena_strdup(&secrets->hosts_arena, binding->hosts[j]);
    }
}

static void install(keyring *secrets, const Paddock__Internal__V1__LeaseSecretsResponse *answer)
{
    free(pd_take(secrets->failure));
    secrets->end_ms = secrets->asked_ms + LEASE_MS;
    secrets->lapsed = false;
    if (secrets->current && lease_is_same(secrets->current, answer))
        return;
    lease_release(secrets->current);
    secrets->current = lease_new(answer, secrets->names);
    note_hosts(secrets, secrets->current);
    review_borrowers(secrets, secrets->current);
}

static void note_failure(keyring *secrets, const char *cause)
{
    if (!secrets->failure)
        secrets->failure = pd_new(pd_error);
    pd_error_set(secrets->failure, PD_UNAVAILABLE, "",
                 "this request needs the sandbox's secrets, and the credential-broker did not give "
                 "them (%s); try again",
                 cause);
}

static void answered(void *user, const Paddock__Internal__V1__GatewayToProxy *answer,
                     const pd_error *failure)
{
    keyring *secrets = user;
    secrets->call = NULL;
    bool late = pd_monotonic_ms() >= secrets->asked_ms + LEASE_MS;
    secrets->late_answers = late ? secrets->late_answers + 1 : 0;
    if (failure)
        note_failure(secrets, failure->message);
    else if (answer->kind_case != PADDOCK__INTERNAL__V1__GATEWAY_TO_PROXY__KIND_SECRETS)
        note_failure(secrets, "the answer is of another kind");
    else
        install(secrets, answer->secrets);
    if (!secrets->failure && secrets->late_answers >= MAX_LATE_ANSWERS)
        note_failure(secrets, "it answers too slowly");
    if (secrets->failure || !late)
        end_waits(secrets);
    tend(secrets);
}

keyring *keyring_new(sandbox *owner, uplink *gateway)
{
    keyring *secrets = pd_new(keyring);
    secrets->owner = owner;
    secrets->gateway = gateway;
    secrets->timer = pd_timer_new(owner->loop, timer_fired, secrets);
    secrets->names = pd_arena_new(&secrets->names_arena, const char *);
    pd_list_init(&secrets->waits);
    pd_list_init(&secrets->borrowers);
    return secrets;
}

void keyring_free(keyring *secrets)
{
    if (!secrets)
        return;
    uplink_cancel(secrets->call);
    pd_timer_free(secrets->timer);
    lease_release(secrets->current);
    pd_arena_done(&secrets->names_arena);
    pd_arena_done(&secrets->hosts_arena);
    free(secrets->failure);
    free(secrets);
}

static bool includes_all(const char *const *names, const char *const *others)
{
    for (; *others; others++)
        if (!pd_secret_names_include(names, *others))
            return false;
    return true;
}

/* A question that is under way may have gone with a grant for the old names. Asking at once means
 * that the bindings are known by the time the guest sends anything. */
static void start_afresh(keyring *secrets, bool has_new_names)
{
    uplink_cancel(pd_take(secrets->call));
    lease_release(pd_take(secrets->current));
    if (has_new_names)
        secrets->hosts = NULL;
    if (*secrets->names)
        ask(secrets);
}

void keyring_review(keyring *secrets)
{
    pd_autoarena pd_arena old_arena = secrets->names_arena;
    const char **old = secrets->names;
    secrets->names_arena = (pd_arena){0};
    secrets->names = pd_policy_lease_names(policy_of(secrets->owner), &secrets->names_arena);
    for (const char **name = secrets->names; *name; name++)
        *name = pd_arena_strdup(&secrets->names_arena, *name);

    bool has_new_names = !includes_all(old, secrets->names);
    if (has_new_names || !includes_all(secrets->names, old)) {
        start_afresh(secrets, has_new_names);
        review_borrowers(secrets, NULL);
        tend(secrets);
    }
}

lease *keyring_lease(keyring *secrets)
{
    if (!secrets->used) {
        secrets->used = true;
        tend(secrets);
    }
    return pd_monotonic_ms() < secrets->end_ms ? secrets->current : NULL;
}

keyring_wait *keyring_await(keyring *secrets, pd_callback *ready, void *user)
{
    keyring_wait *wait = pd_new(keyring_wait);
    *wait = (keyring_wait){.ready = ready, .user = user};
    pd_list_append(&secrets->waits, &wait->link);
    tend(secrets);
    return wait;
}

keyring_wait *keyring_learn(keyring *secrets, pd_callback *ready, void *user)
{
    /* While the broker is down, the last bindings serve, so that other traffic is not held up. */
    if (!*secrets->names || keyring_lease(secrets) || (secrets->failure && secrets->hosts))
        return NULL;
    return keyring_await(secrets, ready, user);
}

void keyring_wait_cancel(keyring_wait *wait)
{
    if (!wait)
        return;
    pd_list_remove(&wait->link);
    free(wait);
}

bool keyring_is_bound_to(const keyring *secrets, const char *host)
{
    if (!*secrets->names || !secrets->hosts)
        return *secrets->names != NULL;
    for (const char **pattern = secrets->hosts; *pattern; pattern++)
        if (pd_host_matches(*pattern, host))
            return true;
    return false;
}

bool keyring_concerns(const keyring *secrets, const char *host)
{
    return host &&
           (keyring_is_bound_to(secrets, host) || header_rule_for(policy_of(secrets->owner), host));
}

void keyring_join(keyring *secrets, borrower *joining)
{
    pd_list_append(&secrets->borrowers, &joining->link);
}

const char *const *keyring_names(const keyring *secrets)
{
    return secrets->names;
}

const pd_error *keyring_failure(const keyring *secrets)
{
    return secrets->failure;
}

bool keyring_has_lapsed(const keyring *secrets)
{
    return secrets->lapsed;
}

uplink *keyring_uplink(const keyring *secrets)
{
    return secrets->gateway;
}

size_t *keyring_held_bytes(keyring *secrets)
{
    return &secrets->held_bytes;
}
