/* Approvals as an approver reads them. All of it comes from a sandbox, and is escaped. */
#pragma once

#include "common/base/arena.h"
#include "common/message/approval.h"

/* In the order of paddock.v1.ApprovalState, from APPROVAL_STATE_PENDING on. */
extern const char *const approval_state_names[];

/* "POST https://example.com/x", or "tool git/push". */
const char *approval_subject(const Paddock__V1__Approval *approval, pd_arena *arena);

/* Its state, with the server's status or the cause. */
const char *approval_fate(const Paddock__V1__Approval *approval, pd_arena *arena);

void print_approval(const Paddock__V1__Approval *approval, pd_arena *arena);

/* Line by line, with \xNN for what cannot be shown and a backslash doubled, each after `lead`. */
void print_body(const char *lead, ProtobufCBinaryData bytes);
