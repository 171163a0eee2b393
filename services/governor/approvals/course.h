/* An approval's course from state to state. All of it is pure.
 *
 *   arriving ─▶ PENDING ─▶ APPROVED ─▶ RELEASED ─▶ SENT, UNKNOWN or NOT_SENT
 *                  │          └─▶ NOT_SENT
 *                  └─▶ DENIED, EXPIRED or NOT_SENT
 *
 * No move leads back, so nothing is released twice. Times are Unix microseconds. */
#pragma once

#include <stdbool.h>

#include "common/base/arena.h"
#include "common/message/approval.h"

/* While the body arrives. Nobody is shown such an approval. */
#define APPROVAL_ARRIVING PD_APPROVAL(UNSPECIFIED)

typedef Paddock__V1__Approval approval;

bool course_is_open(const approval *self);

/* Its body is complete. It gets as long for a decision as it had for that. */
void course_show(approval *self, int64_t now_us, pd_arena *arena);

/* Ends it if nobody has decided in time. */
void course_expire(approval *self, int64_t now_us, pd_arena *arena);

/* Fails with the reason APPROVAL_NOT_PENDING. */
int course_decide(approval *self, Paddock__V1__ApprovalDecision *decision, pd_arena *arena,
                  pd_error *err);

/* The holder asks: what is approved is released, and what is overdue expires. */
void course_poll(approval *self, int64_t now_us, pd_arena *arena);

/* The holder's last word: SENT, UNKNOWN or NOT_SENT. Fails if it claims to have sent what was not
 * released. */
int course_close(approval *self, Paddock__V1__ApprovalState outcome, uint32_t status,
                 const char *detail, int64_t now_us, pd_arena *arena, pd_error *err);

/* The holder is no longer heard from. */
void course_lapse(approval *self, int64_t now_us, pd_arena *arena);

/* Why its request does not go, for the agent; "" while it is open. */
const char *course_refusal(const approval *self, pd_arena *arena);
