/* What the audit log says of a call. Of its messages it takes numbers, and the text of a fixed list
 * of fields that hold ids, names and paths: so no new field can bring a secret into the log. */
#pragma once

#include "common/audit/event.h"
#include "common/message/method.h"

Paddock__V1__AuditKind account_kind(const pd_method *method);

/* Both copy what they add to `event`. */
void account_request(pd_audit_event *event, const ProtobufCMessage *request, pd_arena *arena);
void account_response(pd_audit_event *event, const ProtobufCMessage *response, pd_arena *arena);

/* If `request` begins a call that carries stdin or a port's traffic: the event for its tallies,
 * with the process or the port as its details. Otherwise NULL. */
pd_audit_event *account_target(const ProtobufCMessage *request, bool is_visit, pd_arena *arena);
/* How many bytes a message of such a call carries. */
size_t account_data_size(const ProtobufCMessage *message);

/* The id of the tenant that a response says that it is about, or NULL. */
const char *account_tenant(const ProtobufCMessage *response, pd_arena *arena);
