#include "services/egress-gateway/proxy/connection.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "services/egress-gateway/base/dialer.h"
#include "services/egress-gateway/base/purse.h"
#include "services/egress-gateway/credentials/keyring.h"
#include "services/egress-gateway/proxy/interception.h"
#include "services/egress-gateway/proxy/relay.h"

enum {
    SILENCE_MS = 250,      /* before the server is connected for a guest that says nothing */
    OPENING_MS = 30000,    /* for first bytes that are needed */
    DENIED_WAIT_MS = 5000, /* for first bytes that could only earn a readable refusal */
    LAST_WORDS_MS = 5000,  /* for what one side sent before it failed to reach the other */
    LAST_WORDS_CHECK_MS = 20,
};

typedef enum stage {
    STAGE_LISTENING, /* for the first bytes */
    STAGE_LEARNING,  /* whether a secret concerns the name in them */
    STAGE_DIALING,
    STAGE_RELAYING,
} stage;

typedef struct connection {
    passage open;
    guest *from;
    approach seen;
    int64_t began_us;
    stage stage;
    size_t examined;  /* bytes */
    bool out_of_time; /* when the timer next fires on a silent guest */
    bool wants_secrets;
    pd_timer *timer;
    int64_t broken_ms;
    keyring_wait *learning;
    pd_amounts fare;
    payment *paying; /* before the first dial */
    bool paid;
    dial *dialing;
    char *dial_host;
    char *rule;    /* that decided last */
    char *refusal; /* by the dialer or the purse, while the guest was silent */
    Paddock__V1__Verdict refusal_verdict;
    relay pair;
    slate_note note;
} connection;

static void step(void *user);

static void replace(char **kept, const char *text)
{
    free(*kept);
    *kept = text ? pd_strdup(text) : NULL;
}

static void hang_up_outside(connection *visit)
{
    payment_cancel(pd_take(visit->paying));
    dial_cancel(pd_take(visit->dialing));
    pd_socket_abort(pd_take(visit->pair.outside));
    visit->seen.reached = 0;
}

static void destroy(connection *visit)
{
    hang_up_outside(visit);
    pd_socket_abort(visit->pair.guest);
    keyring_wait_cancel(visit->learning);
    sandbox_drop_note(&visit->from->self, &visit->note);
    pd_timer_free(visit->timer);
    pd_list_remove(&visit->open.link);
    free(visit->dial_host);
    free(visit->rule);
    free(visit->refusal);
    free(visit);
}

static outcome outcome_of(const connection *visit)
{
    const approach *seen = &visit->seen;
    return (outcome){.protocol = seen->first.kind == OPENING_TLS
                                     ? PADDOCK__V1__PROTOCOL__PROTOCOL_TLS
                                     : PADDOCK__V1__PROTOCOL__PROTOCOL_TCP,
                     .host = approach_name(seen),
                     .destination = seen->destination,
                     .reached = seen->reached,
                     .rule = visit->rule,
                     .began_us = visit->began_us,
                     .sent = visit->pair.sent,
                     .received = visit->pair.received};
}

static void take_note(connection *visit)
{
    outcome so_far = outcome_of(visit);
    guest_note(visit->from, &so_far, &visit->note);
}

static void end(connection *visit, Paddock__V1__Verdict verdict, const char *detail)
{
    outcome summary = outcome_of(visit);
    summary.verdict = verdict;
    summary.detail = detail;
    guest_log(visit->from, &summary);
    destroy(visit);
}

static void deny(connection *visit, const char *detail)
{
    end(visit, PADDOCK__V1__VERDICT__VERDICT_DENIED, detail);
}

static route choose(connection *visit, bool wants_secrets, pd_arena *arena)
{
    route chosen = route_choose(visit->from->self.policy, &visit->seen, wants_secrets, arena);
    replace(&visit->rule, chosen.rule);
    return chosen;
}

static bool names_matter(const connection *visit)
{
    const pd_policy *policy = visit->from->self.policy;
    const Paddock__V1__NetworkPolicy *own = pd_policy_source(policy)->policy;
    return pd_policy_minds_names(policy, visit->seen.destination.port) ||
           (own && (own->n_secrets || own->n_set_headers));
}

/* From here on, each request pays for itself. */
static void intercept(connection *visit, const char *denial)
{
    if (visit->paid)
        purse_put_back(visit->from->self.purse, visit->fare);
    hang_up_outside(visit);
    interception_start(visit->from, pd_take(visit->pair.guest), &visit->seen, visit->rule, denial);
    destroy(visit);
}

/* The guest may yet say something that can be answered with a 403. */
static void wait_to_refuse(connection *visit, bool could_pass)
{
    bool in_vain = route_server_speaks_first(visit->seen.destination.port);
    hang_up_outside(visit);
    visit->out_of_time = true;
    if (visit->stage == STAGE_LISTENING && visit->examined == 0)
        pd_timer_start(visit->timer, could_pass ? OPENING_MS : in_vain ? 0 : DENIED_WAIT_MS);
}

/* Where the guest speaks HTTP, inspection comes to the same refusal, and can say so. */
static void refuse(connection *visit, Paddock__V1__Verdict verdict, const char *cause)
{
    const opening *first = &visit->seen.first;
    if (visit->stage < STAGE_DIALING) {
        replace(&visit->refusal, cause);
        visit->refusal_verdict = verdict;
        wait_to_refuse(visit, false);
    } else if (*first->name && !first->foreign) {
        intercept(visit, cause);
    } else {
        end(visit, verdict, cause);
    }
}

static void follow_route(connection *visit);

static void dialed(void *user, dial_result *result)
{
    connection *visit = user;
    visit->dialing = NULL;
    if (!result->socket && result->failure.code == PD_PERMISSION_DENIED) {
        replace(&visit->rule, result->rule);
        refuse(visit, PADDOCK__V1__VERDICT__VERDICT_DENIED, result->failure.message);
        return;
    }
    visit->seen.reached = result->address;
    if (!result->socket) {
        end(visit, PADDOCK__V1__VERDICT__VERDICT_FAILED, result->failure.message);
        return;
    }
    visit->pair.outside = result->socket;
    pd_socket_set_callback(result->socket, step, visit);
    /* Now that the address is known, a rule about it may ask for more. */
    pd_autoarena pd_arena arena = {0};
    if (visit->stage == STAGE_DIALING)
        follow_route(visit);
    else if (choose(visit, false, &arena).way != ROUTE_RELAY)
        wait_to_refuse(visit, true);
}

static void dial_if_paid(void *user, const pd_error *refusal)
{
    connection *visit = user;
    visit->paying = NULL;
    if (refusal) {
        refuse(visit, PADDOCK__V1__VERDICT__VERDICT_FAILED, refusal->message);
        return;
    }
    visit->paid = true;
    endpoint destination = visit->seen.destination;
    dial_target target = {visit->dial_host, destination.address, destination.port};
    take_note(visit);
    visit->dialing = dial_start(&visit->from->self, &target, dialed, visit);
}

static void dial_out(connection *visit, const char *host)
{
    hang_up_outside(visit);
    replace(&visit->dial_host, host);
    if (!visit->paid) {
        visit->fare = purse_fare(host, 0);
        visit->paying = purse_pay(visit->from->self.purse, visit->fare, dial_if_paid, visit);
    }
    if (!visit->paying)
        dial_if_paid(visit, NULL);
}

static bool is_on_route(const connection *visit, const route *chosen)
{
    return chosen->way == ROUTE_RELAY && (visit->paying || visit->dialing || visit->pair.outside) &&
           pd_text_equal(chosen->dial_host, visit->dial_host);
}

/* The first bytes are known, and none has left. */
static void follow_route(connection *visit)
{
    pd_autoarena pd_arena arena = {0};
    bool server_spoke = visit->pair.received > 0 || visit->pair.guest->ended;
    route chosen = choose(visit, visit->wants_secrets && !server_spoke, &arena);
    visit->stage = STAGE_DIALING;
    if (is_on_route(visit, &chosen)) {
        take_note(visit);
        visit->stage = visit->pair.outside ? STAGE_RELAYING : STAGE_DIALING;
        pd_socket_set_callback(visit->pair.guest, step, visit);
    } else if (chosen.allowed && visit->seen.first.kind == OPENING_SILENT &&
               chosen.way == ROUTE_REFUSE) {
        destroy(visit); /* opened in advance, and not needed after all */
    } else if (chosen.way == ROUTE_REFUSE || server_spoke) {
        deny(visit, chosen.detail ? chosen.detail : "the server spoke before the client's request");
    } else if (chosen.way == ROUTE_INSPECT) {
        intercept(visit, chosen.detail);
    } else {
        dial_out(visit, chosen.dial_host);
    }
}

static void learnt(void *user)
{
    connection *visit = user;
    visit->learning = NULL;
    visit->wants_secrets = keyring_concerns(visit->from->self.secrets, approach_name(&visit->seen));
    follow_route(visit);
}

/* Returns true if the first bytes are now known, and the connection may be gone. */
static bool examine(connection *visit, bool last)
{
    const pd_buffer *input = &visit->pair.guest->input;
    if (input->length == visit->examined && !last)
        return false;
    if (!opening_read(input->data, input->length, last, &visit->seen.first)) {
        if (visit->examined == 0)
            pd_timer_start(visit->timer, names_matter(visit) ? OPENING_MS : SILENCE_MS);
        visit->examined = input->length;
        return false;
    }
    pd_timer_stop(visit->timer);
    visit->stage = STAGE_LEARNING;
    opening_kind kind = visit->seen.first.kind;
    if (!approach_name(&visit->seen) || (kind != OPENING_TLS && kind != OPENING_HTTP))
        follow_route(visit);
    else if (!(visit->learning = keyring_learn(visit->from->self.secrets, learnt, visit)))
        learnt(visit);
    else
        return false;
    return true;
}

static bool has_waited_for_last_words(connection *visit)
{
    if (!visit->broken_ms)
        visit->broken_ms = pd_monotonic_ms();
    pd_timer_start(visit->timer, LAST_WORDS_CHECK_MS);
    return pd_monotonic_ms() - visit->broken_ms > LAST_WORDS_MS;
}

static void step(void *user)
{
    connection *visit = user;
    if (visit->stage == STAGE_LISTENING && examine(visit, visit->pair.guest->closed))
        return;
    if (!visit->pair.outside) {
        pd_socket_flush(visit->pair.guest);
        return;
    }
    relay_state state = relay_advance(&visit->pair, visit->stage != STAGE_RELAYING);
    if (state == RELAY_OPEN || (state == RELAY_BREAKING && !has_waited_for_last_words(visit)))
        return;
    if (state == RELAY_FINISHED) {
        pd_socket_free(pd_take(visit->pair.guest));
        pd_socket_free(pd_take(visit->pair.outside));
    }
    end(visit, PADDOCK__V1__VERDICT__VERDICT_ALLOWED, NULL);
}

static void meet_silence(connection *visit)
{
    if (visit->refusal) {
        end(visit, visit->refusal_verdict, visit->refusal);
        return;
    }
    pd_autoarena pd_arena arena = {0};
    route chosen = choose(visit, false, &arena);
    if (chosen.way == ROUTE_RELAY && !visit->out_of_time)
        dial_out(visit, chosen.dial_host);
    else if (visit->out_of_time)
        deny(visit, chosen.detail ? chosen.detail : "the client sent nothing that could be judged");
    else
        wait_to_refuse(visit, chosen.allowed);
}

static void time_out(void *user)
{
    connection *visit = user;
    if (visit->broken_ms)
        step(visit);
    else if (visit->pair.guest->input.length > 0)
        examine(visit, true);
    else
        meet_silence(visit);
}

/* What has not been connected yet is judged when it is. */
static void review(passage *open)
{
    connection *visit = PD_CONTAINER(open, connection, open);
    if (!visit->dialing && !visit->pair.outside)
        return;
    pd_error shortage;
    if (purse_check(visit->from->self.purse, &shortage) < 0) {
        end(visit, PADDOCK__V1__VERDICT__VERDICT_FAILED, shortage.message);
        return;
    }
    pd_autoarena pd_arena arena = {0};
    route chosen = choose(visit, false, &arena);
    /* A name that was not needed before has not been shown to have that address. */
    if (chosen.way == ROUTE_RELAY && (!chosen.dial_host || is_on_route(visit, &chosen)))
        return;
    deny(visit, pd_arena_format(&arena, "cut off by a change of policy: %s",
                                chosen.detail ? chosen.detail : "it must be opened again"));
}

static void cut(passage *open, const char *cause)
{
    connection *visit = PD_CONTAINER(open, connection, open);
    if (cause)
        end(visit, PADDOCK__V1__VERDICT__VERDICT_FAILED, cause);
    else if (visit->pair.outside)
        end(visit, PADDOCK__V1__VERDICT__VERDICT_ALLOWED, NULL);
    else
        destroy(visit);
}

void connection_start(guest *from, pd_socket *socket, endpoint destination)
{
    connection *visit = pd_new(connection);
    *visit = (connection){.open = {.review = review, .cut = cut},
                          .from = from,
                          .seen.destination = destination,
                          .began_us = pd_wall_us(),
                          .pair.guest = socket};
    pd_text_copy(visit->seen.given_for, PD_HOST_SIZE, guest_recall_name(from, destination.address));
    pd_list_append(&from->passages, &visit->open.link);
    pd_socket_set_callback(socket, step, visit);
    visit->timer = pd_timer_new(from->self.loop, time_out, visit);
    bool listens = names_matter(visit) && !route_server_speaks_first(destination.port);
    pd_timer_start(visit->timer, listens ? SILENCE_MS : 0);
}
