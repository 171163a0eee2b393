/* A loan waits for a lease, for the body if that must be hashed, and for permits. After each wait
 * it decides afresh, so what is sent follows from the policy and the lease of that very moment. */
#include "services/egress-gateway/credentials/loan.h"

#include <stdlib.h>
#include <time.h>

#include "common/base/text.h"
#include "common/policy/binding.h"
#include "common/policy/secret_name.h"
#include "common/scrub/masker.h"
#include "services/egress-gateway/credentials/aws/body.h"
#include "services/egress-gateway/credentials/draft.h"
#include "services/egress-gateway/credentials/fields.h"
#include "services/egress-gateway/credentials/lending.h"
#include "services/egress-gateway/credentials/scrub/response.h"

struct permit {
    struct permit *next;
    const char *secret_name;
};

struct loan {
    borrower member;
    sandbox *owner;
    outgoing *request;
    outgoing asked; /* as the guest sent it */
    loan_changed *changed;
    void *user;
    enum { PREPARING, LENT, REFUSED } state;
    pd_arena arena; /* holds values */

    pd_task start;
    keyring_wait *wait;
    uplink_call *permit_call; /* for the first of `permits` */
    struct permit *permits;
    unsigned retry_after;
    aws_body *body;

    draft sent;
    const char **names;
    const char *note;
    lease *first;  /* which `sent` came from */
    lease *newest; /* if there has been news since */
    size_t first_sets;
    pd_search wanted;
};

static void advance(void *user);

bool loan_is_needed(const sandbox *owner, const outgoing *request)
{
    return keyring_concerns(owner->secrets, request->host) || has_placeholder(request);
}

static bool needs_lease(const loan *borrowed)
{
    const sandbox *owner = borrowed->owner;
    const char *host = borrowed->asked.host;
    return host && *keyring_names(owner->secrets) &&
           (keyring_is_bound_to(owner->secrets, host) || has_placeholder(&borrowed->asked) ||
            header_rule_uses(header_rule_for(policy_of(owner), host), NULL));
}

static void stop_waiting(loan *borrowed)
{
    pd_task_cancel(&borrowed->start);
    keyring_wait_cancel(pd_take(borrowed->wait));
    uplink_cancel(pd_take(borrowed->permit_call));
    pd_list_remove(&borrowed->member.link);
}

/* The loan may be gone afterwards. */
static void refuse(loan *borrowed, const pd_error *refusal)
{
    borrowed->state = REFUSED;
    stop_waiting(borrowed);
    aws_body_stop(borrowed->body, refusal);
    borrowed->changed(borrowed->user, refusal);
}

/* Only a host that could have been sent a value is searched for it. To any other, scrubbing would
 * confirm a guess. */
static void search_for(loan *borrowed, const lease *held)
{
    const char *host = borrowed->asked.host;
    for (size_t i = 0; held && i < held->count; i++) {
        const Paddock__V1__Secret *secret = held->secrets[i].description;
        if (pd_binding_names_host(secret->binding, host) ||
            (secret->binding->any_header_rule &&
             header_rule_uses(header_rule_for(policy_of(borrowed->owner), host), secret->name)))
            pd_search_add(&borrowed->wanted, &held->secrets[i].needles);
    }
}

static const char *revocation(const loan *borrowed, const secret_use *use, const lease *news)
{
    const keyring *secrets = borrowed->owner->secrets;
    const Paddock__V1__Secret *used = use->secret->description;
    if (!pd_secret_names_include(keyring_names(secrets), used->name))
        return "the sandbox's policy no longer names it";
    if (!news)
        return NULL;
    const leased *now = lease_find(news, used->name);
    if (!now || !pd_text_equal(now->description->id, used->id))
        return "it has been deleted";
    return binding_obstacle(now->description->binding, &borrowed->asked, use->by_rule);
}

static int check_uses(const loan *borrowed, const lease *news, pd_error *err)
{
    for (size_t i = 0; i < borrowed->sent.use_count; i++) {
        const char *cause = revocation(borrowed, &borrowed->sent.uses[i], news);
        if (cause)
            return pd_fail(err, PD_PERMISSION_DENIED, "secret %s was revoked: %s",
                           borrowed->names[i], cause);
    }
    if (borrowed->sent.use_count && keyring_has_lapsed(borrowed->owner->secrets))
        return pd_fail(err, PD_UNAVAILABLE,
                       "the credential-broker no longer confirms secret %s; try again",
                       borrowed->names[0]);
    return 0;
}

static void review(borrower *member, lease *news)
{
    loan *borrowed = PD_CONTAINER(member, loan, member);
    pd_error err;
    if (check_uses(borrowed, news, &err) < 0) {
        refuse(borrowed, &err);
    } else if (news) {
        /* A long response may come to show a value that is newer than its request. */
        lease_release(borrowed->newest);
        borrowed->newest = lease_hold(news);
        borrowed->wanted.count = borrowed->first_sets;
        search_for(borrowed, news);
    }
}

static void lease_came(void *user)
{
    loan *borrowed = user;
    borrowed->wait = NULL;
    const pd_error *failure = keyring_failure(borrowed->owner->secrets);
    if (failure && needs_lease(borrowed))
        refuse(borrowed, failure);
    else
        advance(borrowed);
}

static void body_came(void *user, const pd_error *failure)
{
    if (failure)
        refuse(user, failure);
    else
        advance(user);
}

static int check_permit(loan *borrowed, const Paddock__Internal__V1__GatewayToProxy *answer,
                        const pd_error *failure, pd_error *err)
{
    const char *name = borrowed->permits->secret_name;
    if (failure && failure->code == PD_NOT_FOUND)
        return pd_fail(err, PD_PERMISSION_DENIED, "secret %s has been deleted", name);
    if (failure || answer->kind_case != PADDOCK__INTERNAL__V1__GATEWAY_TO_PROXY__KIND_PERMIT)
        return pd_fail(err, PD_UNAVAILABLE,
                       "the credential-broker did not count this use of secret %s (%s); try again",
                       name, failure ? failure->message : "the answer is of another kind");
    borrowed->retry_after = (answer->permit->retry_after_milliseconds + UINT64_C(999)) / 1000;
    if (borrowed->retry_after)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED,
                       "secret %s has reached the requests_per_minute of its binding; try again in "
                       "%u s",
                       name, borrowed->retry_after);
    return 0;
}

static void permit_came(void *user, const Paddock__Internal__V1__GatewayToProxy *answer,
                        const pd_error *failure)
{
    loan *borrowed = user;
    borrowed->permit_call = NULL;
    pd_error err;
    if (check_permit(borrowed, answer, failure, &err) < 0)
        refuse(borrowed, &err);
    else
        advance(borrowed);
}

static void ask_permit(loan *borrowed, const char *name)
{
    char *kept = pd_arena_strdup(&borrowed->arena, name);
    struct permit *permit = pd_arena_new(&borrowed->arena, struct permit);
    *permit = (struct permit){borrowed->permits, kept};
    borrowed->permits = permit;

    Paddock__Internal__V1__ProxyToGateway__TakePermit wanted =
        PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__TAKE_PERMIT__INIT;
    Paddock__Internal__V1__ProxyToGateway question = PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__INIT;
    wanted.sandbox_id = (char *)borrowed->owner->id;
    wanted.secret_name = kept;
    question.kind_case = PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__KIND_TAKE_PERMIT;
    question.take_permit = &wanted;
    borrowed->permit_call =
        uplink_ask(keyring_uplink(borrowed->owner->secrets), &question, permit_came, borrowed);
}

/* The name of a secret in the draft that needs a permit and has none, or NULL. */
static const char *missing_permit(const loan *borrowed)
{
    for (size_t i = 0; i < borrowed->sent.use_count; i++) {
        const Paddock__V1__Secret *secret = borrowed->sent.uses[i].secret->description;
        const struct permit *permit = borrowed->permits;
        while (permit && !pd_text_equal(permit->secret_name, secret->name))
            permit = permit->next;
        if (secret->binding->requests_per_minute && !permit)
            return secret->name;
    }
    return NULL;
}

static void sign(loan *borrowed, sigv4_claim *claim)
{
    outgoing *request = &borrowed->sent.request;
    if (!claim->payload_hash)
        claim->payload_hash = aws_body_hash(borrowed->body);
    sigv4_chain chain;
    sigv4_sign(request, claim, &borrowed->sent.signer->aws, time(NULL), &chain);
    if (claim->signs_chunks && request->body)
        borrowed->body = aws_body_sign_chunks(request->body, &chain, claim->signs_trailer,
                                              keyring_held_bytes(borrowed->owner->secrets));
    sigv4_chain_wipe(&chain);
}

static void lend(loan *borrowed, lease *held, sigv4_claim *claim)
{
    draft *sent = &borrowed->sent;
    borrowed->first = lease_hold(held);
    search_for(borrowed, held);
    borrowed->first_sets = borrowed->wanted.count;
    if (borrowed->wanted.count)
        sent->request.headers = response_negotiate(sent->request.headers, &borrowed->arena);
    if (borrowed->body)
        sent->request.content_length = aws_body_length(borrowed->body);
    if (sent->signer)
        sign(borrowed, claim);

    outgoing *request = borrowed->request;
    request->headers = sent->request.headers;
    request->query = sent->request.query;
    request->content_length = sent->request.content_length;
    if (borrowed->body)
        request->body = aws_body_open(borrowed->body);
    borrowed->names = pd_arena_array(request->arena, sent->use_count + 1, sizeof *borrowed->names);
    for (size_t i = 0; i < sent->use_count; i++)
        borrowed->names[i] =
            pd_arena_strdup(request->arena, sent->uses[i].secret->description->name);
    borrowed->note = sent->note ? pd_arena_strdup(request->arena, sent->note) : NULL;
    if (held)
        keyring_join(borrowed->owner->secrets, &borrowed->member);
    borrowed->state = LENT;
}

/* Lends, or begins the next wait. */
static int prepare(loan *borrowed, pd_error *err)
{
    keyring *secrets = borrowed->owner->secrets;
    lease *held = NULL;
    if (needs_lease(borrowed) && !(held = keyring_lease(secrets))) {
        borrowed->wait = keyring_await(secrets, lease_came, borrowed);
        return 0;
    }
    draft *sent = &borrowed->sent;
    sigv4_claim claim = {0};
    if (draft_make(sent, &borrowed->asked, policy_of(borrowed->owner), held, &borrowed->arena,
                   err) < 0 ||
        (sent->signer && sigv4_read(&sent->request, &claim, err) < 0))
        return -1;
    if (sent->signer && !claim.payload_hash && !borrowed->body) {
        borrowed->body = aws_body_gather(&borrowed->asked, keyring_held_bytes(secrets), body_came,
                                         borrowed, err);
        return borrowed->body ? 0 : -1;
    }
    if (claim.signs_chunks && borrowed->body)
        return pd_fail(err, PD_UNAVAILABLE, "the sandbox's policy changed meanwhile; try again");
    const char *unpermitted = missing_permit(borrowed);
    if (unpermitted)
        ask_permit(borrowed, unpermitted);
    else
        lend(borrowed, held, &claim);
    return 0;
}

static void advance(void *user)
{
    loan *borrowed = user;
    pd_error err;
    if (prepare(borrowed, &err) < 0)
        refuse(borrowed, &err);
    else if (borrowed->state == LENT)
        borrowed->changed(borrowed->user, NULL);
}

loan *loan_start(sandbox *owner, outgoing *request, loan_changed *changed, void *user)
{
    static const char *no_names[] = {NULL};
    loan *borrowed = pd_new(loan);
    borrowed->member.review = review;
    borrowed->owner = owner;
    borrowed->request = request;
    borrowed->asked = *request;
    borrowed->changed = changed;
    borrowed->user = user;
    borrowed->names = no_names;
    pd_list_init(&borrowed->member.link);
    pd_task_init(&borrowed->start, owner->loop, advance, borrowed);
    pd_task_schedule(&borrowed->start);
    return borrowed;
}

void loan_free(loan *borrowed)
{
    if (!borrowed)
        return;
    stop_waiting(borrowed);
    aws_body_free(borrowed->body);
    borrowed->request->headers = borrowed->asked.headers;
    borrowed->request->query = borrowed->asked.query;
    pd_arena_wipe(&borrowed->arena);
    lease_release(borrowed->first);
    lease_release(borrowed->newest);
    free(borrowed);
}

const char *const *loan_names(const loan *borrowed)
{
    return borrowed->names;
}

const char *loan_note(const loan *borrowed)
{
    return borrowed->note;
}

unsigned loan_retry_after(const loan *borrowed)
{
    return borrowed->retry_after;
}

/* The filler for base64 has a capital, which no name may. */
static const char *mask_name(const pd_search *wanted, const char *name, pd_arena *arena)
{
    return pd_text_lower(pd_mask_text(wanted, name, arena));
}

pd_http_header *loan_scrub_fields(loan *borrowed, const pd_http_header *fields)
{
    pd_arena *arena = borrowed->asked.arena;
    pd_http_header *masked = pd_arena_array(arena, fields_count(fields) + 1, sizeof *masked);
    for (size_t i = 0; fields[i].name; i++)
        masked[i] = (pd_http_header){mask_name(&borrowed->wanted, fields[i].name, arena),
                                     pd_mask_text(&borrowed->wanted, fields[i].value, arena)};
    return masked;
}

int loan_scrub_body(loan *borrowed, int status, pd_http_header **headers, int64_t *content_length,
                    body_scrubber **scrubber, pd_error *err)
{
    return response_scrubber_new(&borrowed->wanted, &borrowed->asked, status, headers,
                                 content_length, scrubber, err);
}
