#include "services/egress-gateway/proxy/dns_answer.h"

#include <stdlib.h>
#include <string.h>

#include "common/policy/tools.h"
#include "services/egress-gateway/base/purse.h"
#include "services/egress-gateway/credentials/keyring.h"
#include "services/egress-gateway/proxy/dns_message.h"

enum { TYPE_SVCB = 64, TYPE_HTTPS = 65 };
/* Short, so that a guest soon asks again after a change of policy or a move to another host. */
enum { MAX_TTL = 30, DENIED_TTL = 5 };
enum { DNS_PORT = 53, HTTPS_PORT = 443 };

struct dns_answer {
    guest *from;
    dns_query query;
    int code;
    size_t limit;
    pd_task start;
    keyring_wait *learning;
    bool wants_secrets;
    payment *paying;
    lookup *asking;
    dns_answered *answered;
    void *user;
};

void dns_answer_cancel(dns_answer *answer)
{
    if (!answer)
        return;
    pd_task_cancel(&answer->start);
    keyring_wait_cancel(answer->learning);
    payment_cancel(answer->paying);
    lookup_cancel(answer->asking);
    free(answer);
}

static void finish(dns_answer *answer, const pd_buffer *reply)
{
    answer->answered(answer->user, reply);
    dns_answer_cancel(answer);
}

static void reply_with(dns_answer *answer, int code, const uint32_t *addresses, size_t count,
                       uint32_t ttl)
{
    pd_autobuffer pd_buffer reply = {0};
    if (answer->query.type != ns_t_a)
        count = 0;
    for (size_t i = 0; i < count; i++)
        guest_remember_name(answer->from, addresses[i], answer->query.name);
    dns_reply_write(&answer->query, code, addresses, count, PD_MIN(ttl, (uint32_t)MAX_TTL),
                    answer->limit, &reply);
    finish(answer, &reply);
}

static void reply_empty(dns_answer *answer, int code)
{
    reply_with(answer, code, NULL, 0, 0);
}

static void reply_stand_in(dns_answer *answer, uint32_t ttl)
{
    reply_with(answer, ns_r_noerror, &(uint32_t){pd_stand_in_address(answer->query.name)}, 1, ttl);
}

static void report(dns_answer *answer, Paddock__V1__Verdict verdict, const char *rule,
                   const char *detail)
{
    guest_log(answer->from, &(outcome){.protocol = PADDOCK__V1__PROTOCOL__PROTOCOL_DNS,
                                       .host = answer->query.name,
                                       .destination.port = DNS_PORT,
                                       .verdict = verdict,
                                       .rule = rule,
                                       .detail = detail});
}

static void fail(dns_answer *answer, const char *cause)
{
    report(answer, PADDOCK__V1__VERDICT__VERDICT_FAILED, NULL, cause);
    reply_empty(answer, ns_r_servfail);
}

/* With an address all the same, so that a request to it can be told why. */
static void deny(dns_answer *answer)
{
    pd_autoarena pd_arena arena = {0};
    pd_traffic traffic = {answer->query.name, 0, HTTPS_PORT};
    pd_verdict verdict = pd_policy_judge(answer->from->self.policy, &traffic, &arena);
    report(answer, PADDOCK__V1__VERDICT__VERDICT_DENIED, verdict.rule, verdict.detail);
    reply_stand_in(answer, DENIED_TTL);
}

static pd_lookup judge(const dns_answer *answer)
{
    return pd_policy_judge_lookup(answer->from->self.policy, answer->query.name);
}

/* A static host on this machine's loopback: its real address would lead the guest to itself. */
static bool is_on_host(const dns_answer *answer)
{
    uint32_t address = pd_policy_static_host(answer->from->self.policy, answer->query.name);
    return address >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static void resolved(void *user, const lookup_result *found)
{
    dns_answer *answer = user;
    answer->asking = NULL;
    pd_lookup verdict = judge(answer);
    if (verdict == PD_LOOKUP_DENIED) {
        deny(answer);
    } else if (found->outcome == LOOKUP_FAILED) {
        fail(answer, found->failure);
    } else if (found->outcome == LOOKUP_NO_SUCH_NAME) {
        reply_empty(answer, ns_r_nxdomain);
    } else if (found->message) {
        pd_autobuffer pd_buffer reply = {0};
        dns_reply_pass_on(&answer->query, found->message, found->length, answer->limit, &reply);
        finish(answer, &reply);
    } else if (found->count == 0 ||
               (verdict == PD_LOOKUP_REAL && !answer->wants_secrets && !is_on_host(answer))) {
        reply_with(answer, ns_r_noerror, found->addresses, found->count, found->ttl);
    } else {
        reply_stand_in(answer, found->ttl);
    }
}

/* A lookup that cannot be paid for gets an address too, for the same reason. */
static void ask_if_paid(void *user, const pd_error *refusal)
{
    dns_answer *answer = user;
    const sandbox *owner = &answer->from->self;
    answer->paying = NULL;
    if (refusal) {
        report(answer, PADDOCK__V1__VERDICT__VERDICT_FAILED, NULL, refusal->message);
        reply_stand_in(answer, DENIED_TTL);
        return;
    }
    if (judge(answer) == PD_LOOKUP_DENIED) {
        deny(answer);
        return;
    }
    answer->wants_secrets = keyring_concerns(owner->secrets, answer->query.name);
    answer->asking = lookup_start(answer->from->shared->names, owner->policy, answer->query.name,
                                  answer->query.type, resolved, answer);
}

static void ask(void *user)
{
    dns_answer *answer = user;
    answer->learning = NULL;
    pd_amounts price = {{[PD_COST_SENT_BYTES] = strlen(answer->query.name)}};
    answer->paying = purse_pay(answer->from->self.purse, price, ask_if_paid, answer);
    if (!answer->paying)
        ask_if_paid(answer, NULL);
}

static void look_up(dns_answer *answer)
{
    uint16_t type = answer->query.type;
    pd_lookup verdict = judge(answer);
    if (verdict == PD_LOOKUP_DENIED)
        deny(answer);
    else if (strcmp(answer->query.name, PD_TOOLS_HOST) == 0)
        reply_stand_in(answer, MAX_TTL);
    /* There is no IPv6; the other two carry addresses, and the keys that hide a server name. */
    else if (type == ns_t_aaaa || type == TYPE_SVCB || type == TYPE_HTTPS)
        reply_empty(answer, ns_r_noerror);
    else if (verdict != PD_LOOKUP_REAL ||
             !(answer->learning = keyring_learn(answer->from->self.secrets, ask, answer)))
        ask(answer);
}

static bool is_guest_itself(const dns_answer *answer)
{
    const char *name = answer->query.name;
    return (strcmp(name, "localhost") == 0 || pd_host_matches("*.localhost", name)) &&
           !pd_policy_static_host(answer->from->self.policy, name);
}

static void start(void *user)
{
    dns_answer *answer = user;
    if (answer->code == DNS_IGNORE)
        finish(answer, &(pd_buffer){0});
    else if (answer->code != ns_r_noerror)
        reply_empty(answer, answer->code);
    else if (!*answer->query.name)
        reply_empty(answer, ns_r_nxdomain);
    else if (is_guest_itself(answer))
        reply_with(answer, ns_r_noerror, &(uint32_t){INADDR_LOOPBACK}, 1, MAX_TTL);
    else if (guest_lease_left_ms(answer->from) <= 0)
        fail(answer, GUEST_LEASE_OVER);
    else
        look_up(answer);
}

dns_answer *dns_answer_start(guest *from, const uint8_t *message, size_t length, size_t limit,
                             dns_answered *answered, void *user)
{
    dns_answer *answer = pd_new(dns_answer);
    *answer = (dns_answer){.from = from, .limit = limit, .answered = answered, .user = user};
    answer->code = dns_query_parse(message, length, &answer->query);
    pd_task_init(&answer->start, from->self.loop, start, answer);
    pd_task_schedule(&answer->start);
    return answer;
}
