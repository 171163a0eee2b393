#include "services/egress-gateway/proxy/flow.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/policy/match.h"
#include "services/egress-gateway/base/meters.h"
#include "services/egress-gateway/base/purse.h"

enum { IDLE_MS = 30000, DATAGRAMS_PER_TURN = 32 };

typedef struct flow_key {
    char text[sizeof "ffffffff:ffff ffffffff:ffff"];
} flow_key;

/* A datagram that waits to be paid for. */
typedef struct held_datagram {
    payment *paying; /* NULL if there is none */
    pd_buffer data;
} held_datagram;

typedef struct flow {
    passage open;
    flows *all;
    datagram_ends ends;
    int fd; /* connected, so the kernel lets only that peer answer */
    pd_watch *watch;
    pd_timer *timer; /* ends a rest, or the flow if it is idle */
    int64_t active_ms;
    bool paid; /* the flow itself, with its first datagram */
    held_datagram outbound;
    held_datagram inbound;
    char *rule;
    outcome summary;
    slate_note note;
} flow;

static flow_key key_of(datagram_ends ends)
{
    flow_key key;
    pd_text_format(key.text, sizeof key.text, "%x:%x %x:%x", ends.guest.address, ends.guest.port,
                   ends.remote.address, ends.remote.port);
    return key;
}

/* Returns false, having kept a copy, if it cannot be paid for at once. */
static bool pay_for(flow *stream, held_datagram *held, pd_amounts price, const void *data,
                    size_t length, payment_done *done)
{
    held->paying = purse_pay(stream->all->from->self.purse, price, done, stream);
    if (held->paying)
        pd_buffer_append(&held->data, data, length);
    return !held->paying;
}

static void drop(held_datagram *held)
{
    payment_cancel(held->paying);
    pd_buffer_done(&held->data);
}

static void end(flow *stream, Paddock__V1__Verdict verdict, const char *detail)
{
    guest *from = stream->all->from;
    stream->summary.verdict = verdict;
    stream->summary.rule = stream->rule;
    stream->summary.detail = detail;
    guest_log(from, &stream->summary);
    sandbox_drop_note(&from->self, &stream->note);
    meters_give_place(from->self.meters, METER_GUEST);
    pd_map_remove(&stream->all->by_ends, key_of(stream->ends).text);
    pd_list_remove(&stream->open.link);
    drop(&stream->outbound);
    drop(&stream->inbound);
    pd_watch_free(stream->watch);
    pd_timer_free(stream->timer);
    pd_close(&stream->fd);
    free(stream->rule);
    free(stream);
}

/* Returns whether the next may follow at once. */
static bool pass_in(flow *stream, const void *data, size_t length)
{
    packet_send_reply(stream->all->raw_fd, stream->ends, data, length);
    stream->summary.received += length;
    stream->active_ms = pd_monotonic_ms();
    int64_t rest_ms = meters_count_bytes(stream->all->from->self.meters, METER_GUEST, PD_SOCKET_OUT,
                                         length + DATAGRAM_OVERHEAD);
    if (rest_ms > 0) {
        pd_watch_want(stream->watch, false, false);
        pd_timer_start(stream->timer, rest_ms);
    }
    return rest_ms <= 0;
}

static void pass_in_if_paid(void *user, const pd_error *refusal)
{
    flow *stream = user;
    stream->inbound.paying = NULL;
    pd_autobuffer pd_buffer datagram = pd_buffer_take(&stream->inbound.data);
    if (refusal)
        end(stream, PADDOCK__V1__VERDICT__VERDICT_FAILED, refusal->message);
    else if (pass_in(stream, datagram.data, datagram.length))
        pd_watch_want(stream->watch, true, false);
}

static void receive(void *user)
{
    flow *stream = user;
    uint8_t data[MAX_DATAGRAM];
    for (int i = 0; i < DATAGRAMS_PER_TURN && !stream->inbound.paying; i++) {
        ssize_t size = recv(stream->fd, data, sizeof data, 0);
        if (size < 0) {
            if (errno == ECONNREFUSED)
                packet_send_refusal(stream->all->raw_fd, stream->ends);
            return;
        }
        pd_amounts price = {{[PD_COST_RECEIVED_BYTES] = PD_MAX((size_t)size, 1)}};
        if (pay_for(stream, &stream->inbound, price, data, (size_t)size, pass_in_if_paid) &&
            !pass_in(stream, data, (size_t)size))
            return;
    }
    pd_watch_want(stream->watch, !stream->inbound.paying, false);
}

static void wake(void *user)
{
    flow *stream = user;
    int64_t left_ms = stream->active_ms + IDLE_MS - pd_monotonic_ms();
    if (left_ms <= 0) {
        end(stream, PADDOCK__V1__VERDICT__VERDICT_ALLOWED, NULL);
        return;
    }
    pd_watch_want(stream->watch, true, false);
    pd_timer_start(stream->timer, left_ms);
}

static pd_verdict judge(const guest *from, endpoint remote, pd_arena *arena)
{
    if (pd_is_stand_in(remote.address))
        return (pd_verdict){.rule = "default",
                            .detail = "UDP is not carried by name; allow the address by a rule "
                                      "with `protocol: udp`, and send to that address"};
    pd_traffic traffic = {NULL, remote.address, remote.port, .udp = true};
    return pd_policy_judge(from->self.policy, &traffic, arena);
}

static void review(passage *open)
{
    flow *stream = PD_CONTAINER(open, flow, open);
    pd_autoarena pd_arena arena = {0};
    pd_verdict verdict = judge(stream->all->from, stream->ends.remote, &arena);
    free(stream->rule);
    stream->rule = pd_strdup(verdict.rule);
    if (!verdict.allowed)
        end(stream, PADDOCK__V1__VERDICT__VERDICT_DENIED,
            pd_arena_format(&arena, "cut off by a change of policy: %s", verdict.detail));
}

static void cut(passage *open, const char *cause)
{
    end(PD_CONTAINER(open, flow, open),
        cause ? PADDOCK__V1__VERDICT__VERDICT_FAILED : PADDOCK__V1__VERDICT__VERDICT_ALLOWED,
        cause);
}

static void pass_out(flow *stream, const void *data, size_t length)
{
    stream->paid = true;
    if (send(stream->fd, data, length, 0) >= 0)
        stream->summary.sent += length;
    else if (errno == ECONNREFUSED)
        packet_send_refusal(stream->all->raw_fd, stream->ends);
}

static void pass_out_if_paid(void *user, const pd_error *refusal)
{
    flow *stream = user;
    stream->outbound.paying = NULL;
    pd_autobuffer pd_buffer datagram = pd_buffer_take(&stream->outbound.data);
    if (!refusal) {
        pass_out(stream, datagram.data, datagram.length);
        return;
    }
    packet_send_refusal(stream->all->raw_fd, stream->ends);
    end(stream, PADDOCK__V1__VERDICT__VERDICT_FAILED, refusal->message);
}

/* While one datagram waits to be paid for, those that follow it are dropped. An empty one costs a
 * byte, since it says something too. */
bool flows_continue(flows *all, datagram_ends ends, const void *data, size_t length)
{
    flow *stream = pd_map_get(&all->by_ends, key_of(ends).text);
    if (!stream)
        return false;
    stream->active_ms = pd_monotonic_ms();
    pd_amounts price = stream->paid ? (pd_amounts){0} : purse_fare(NULL, 0);
    price.of[PD_COST_SENT_BYTES] = PD_MAX(length, 1);
    if (!stream->outbound.paying &&
        pay_for(stream, &stream->outbound, price, data, length, pass_out_if_paid))
        pass_out(stream, data, length);
    return true;
}

static int connect_flow(flow *stream, pd_error *err)
{
    struct sockaddr_in peer = socket_address_of(stream->ends.remote);
    stream->fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (stream->fd < 0 || connect(stream->fd, (struct sockaddr *)&peer, sizeof peer) < 0)
        return pd_fail_errno(err, errno, "cannot send there");
    stream->watch = pd_watch_new(stream->all->from->self.loop, stream->fd, receive, stream, err);
    return stream->watch ? 0 : -1;
}

/* With a place that has been taken for it. */
static bool open_flow(flows *all, datagram_ends ends, const char *rule)
{
    flow *stream = pd_new(flow);
    *stream = (flow){.open = {.review = review, .cut = cut},
                     .all = all,
                     .ends = ends,
                     .active_ms = pd_monotonic_ms(),
                     .rule = pd_strdup(rule),
                     .summary = {.protocol = PADDOCK__V1__PROTOCOL__PROTOCOL_UDP,
                                 .destination = ends.remote,
                                 .reached = ends.remote.address,
                                 .began_us = pd_wall_us()}};
    stream->timer = pd_timer_new(all->from->self.loop, wake, stream);
    pd_list_append(&all->from->passages, &stream->open.link);
    pd_map_put(&all->by_ends, key_of(ends).text, stream);
    pd_error err;
    if (connect_flow(stream, &err) < 0) {
        end(stream, PADDOCK__V1__VERDICT__VERDICT_FAILED, err.message);
        return false;
    }
    stream->summary.rule = stream->rule;
    guest_note(all->from, &stream->summary, &stream->note);
    wake(stream);
    return true;
}

void flows_begin(flows *all, datagram_ends ends, const void *data, size_t length)
{
    guest *from = all->from;
    pd_autoarena pd_arena arena = {0};
    pd_verdict verdict = judge(from, ends.remote, &arena);
    const char *name =
        pd_is_stand_in(ends.remote.address) ? guest_recall_name(from, ends.remote.address) : "";
    outcome refusal = {.protocol = PADDOCK__V1__PROTOCOL__PROTOCOL_UDP,
                       .host = *name ? name : NULL,
                       .destination = ends.remote,
                       .verdict = verdict.allowed ? PADDOCK__V1__VERDICT__VERDICT_FAILED
                                                  : PADDOCK__V1__VERDICT__VERDICT_DENIED,
                       .rule = verdict.rule};
    pd_error err;
    if (!verdict.allowed)
        refusal.detail = verdict.detail;
    else if (guest_lease_left_ms(from) <= 0)
        refusal.detail = GUEST_LEASE_OVER;
    else if (meters_take_place(from->self.meters, METER_GUEST, &err) < 0)
        refusal.detail = err.message;
    else if (open_flow(all, ends, verdict.rule) && flows_continue(all, ends, data, length))
        return;
    if (refusal.detail)
        guest_log(from, &refusal);
    packet_send_refusal(all->raw_fd, ends);
}
