/* What the audit log says of a call. Of its messages it takes numbers, and the text of a fixed list
 * of fields that hold ids, names and paths: so no new field can bring a secret into the log. */
#pragma once

#include "common/audit/event.h"
#include "common/message/method.h"

Paddock__V1__AuditKind account_kind(const pd_method *method);

/* Both copy what they add to `event`. */
void account_request(pd_audit_event *event, const ProtobufCMessage *request, pd_arena *arena);
void account_response(pd_audit_event *event, const ProtobufCMessage *response, pd_arena *arena);

/* The id of the tenant that a response says that it is about, or NULL. */
const char *account_tenant(const ProtobufCMessage *response, pd_arena *arena);
