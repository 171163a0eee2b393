#include "services/governor/approvals/desk.h"

#include <string.h>

#include "common/audit/event.h"
#include "common/base/clock.h"
#include "common/base/metrics.h"
#include "common/message/enum.h"
#include "services/governor/audit/append.h"
#include "services/governor/webhooks/table.h"

static pd_metric moves = {
    "paddock_approvals_total", PD_COUNTER, "Approvals that have come into a state.", {"state"}};

static const char *state_word(const approval *summary, pd_arena *arena)
{
    return pd_arena_strdup(
        arena, pd_enum_word_of(&paddock__v1__approval_state__descriptor, (int)summary->state).text);
}

/* Like the egress log, it has no query, header or body: those may hold what is private. */
static void describe_subject(const approval *summary, pd_audit_event *event, pd_arena *arena)
{
    if (summary->subject_case == PADDOCK__V1__APPROVAL__SUBJECT_REQUEST) {
        const char *url = summary->request->url;
        pd_audit_detail(event, "method", summary->request->method, arena);
        pd_audit_detail(event, "url", pd_arena_copy(arena, url, strcspn(url, "?")), arena);
    } else {
        pd_audit_detail(event, "server", summary->tool_call->server, arena);
        pd_audit_detail(event, "tool", summary->tool_call->tool, arena);
    }
    pd_audit_detail(event, "body_size",
                    pd_arena_format(arena, "%ju", (uintmax_t)summary->body_size), arena);
    pd_audit_detail(event, "body_sha256", summary->body_sha256, arena);
}

static pd_audit_event *event_for(const approval *summary, int64_t now_us, pd_arena *arena)
{
    const char *action =
        summary->state == PD_APPROVAL(PENDING) ? "asked" : state_word(summary, arena);
    pd_audit_event *event = pd_audit_event_new(PD_AUDIT_KIND(APPROVAL), action, now_us, arena);
    event->sandbox_id = summary->sandbox_id;
    event->chain = summary->chain;
    pd_audit_detail(event, "approval", summary->id, arena);
    pd_audit_detail(event, "rule", summary->rule, arena);
    describe_subject(summary, event, arena);
    pd_audit_detail(event, "detail", summary->detail, arena);
    if (summary->status)
        pd_audit_detail(event, "status", pd_arena_format(arena, "%u", summary->status), arena);
    if (summary->state == PD_APPROVAL(UNKNOWN))
        event->outcome = "unknown";
    if (summary->state == PD_APPROVAL(APPROVED) || summary->state == PD_APPROVAL(DENIED)) {
        event->chain = summary->decision->chain;
        event->key_id = summary->decision->key_id;
        pd_audit_detail(event, "comment", summary->decision->comment, arena);
    }
    return event;
}

static int tell_webhooks(pd_db_transaction *transaction, const struct change *change, pd_error *err)
{
    const approval *shown = change->row.summary;
    bool asked = shown->state == PD_APPROVAL(PENDING);
    if (!asked && course_is_open(shown))
        return 0;
    if (asked && !(shown = approvals_detail(transaction, &change->row, change->arena, err)))
        return -1;
    const struct webhook_message message = {
        .tenant_id = change->row.tenant_id,
        .key = change->row.key,
        .approval_id = shown->id,
        .type = asked ? "approval.asked" : "approval.ended",
        .data = &shown->base,
    };
    webhooks_post(transaction, &message, change->now_us);
    return 0;
}

int change_within(pd_db_transaction *transaction, struct change *change, pd_error *err)
{
    struct approval_row *row = &change->row;
    change->announced = false;
    if (approvals_lock(transaction, change->desk->keys, change->id, row, change->arena, err) < 0)
        return -1;
    change->now_us = pd_wall_us();
    Paddock__V1__ApprovalState before = row->summary->state;
    if (change->step(transaction, change, err) < 0)
        return -1;
    if (before == APPROVAL_ARRIVING && !course_is_open(row->summary)) {
        approvals_remove(transaction, change->id);
        return 0;
    }
    approvals_save(transaction, row);
    if (row->summary->state == before)
        return 0;
    change->announced = true;
    pd_audit_event *event = event_for(row->summary, change->now_us, change->arena);
    if (tell_webhooks(transaction, change, err) < 0)
        return -1;
    return audit_append(transaction, row->tenant_id, &event, 1, change->now_us, err);
}

void change_done(const struct change *change)
{
    if (!change->announced)
        return;
    pd_metric_add(&moves, PD_LABELS(state_word(change->row.summary, change->arena)), 1);
    courier_hurry(change->desk->deliveries);
}

static int change_alone(pd_db_transaction *transaction, void *change, pd_error *err)
{
    return change_within(transaction, change, err);
}

int change_run(struct change *change, pd_error *err)
{
    if (pd_db_transact(change->desk->db, change_alone, change, err) < 0)
        return -1;
    change_done(change);
    return 0;
}
