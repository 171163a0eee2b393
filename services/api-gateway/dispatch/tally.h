/* The audit of stdin and of ports' traffic, which come in pieces too small and too many for a
 * record each. All that one sender passes to one process or port within a few seconds is one tally.
 * A tally is noted before its first byte passes, and again with its sums when its time is up. */
#pragma once

#include "common/audit/event.h"
#include "common/spool/spool.h"

/* It is longer for strangers, who could otherwise hurry a tenant's records out of retention. */
enum { TALLY_MS = 5000, STRANGERS_TALLY_MS = 60000 };
/* Beyond so many for a sandbox, a key's traffic of one action is one tally, whatever its address
 * and its target. */
enum { MAX_TALLIES = 16 };

struct tallies;

struct tallies *tallies_new(pd_loop *loop, pd_spool *spool);
/* Ends every tally before its time. */
void tallies_end(struct tallies *tallies);
/* None may be open. */
void tallies_free(struct tallies *tallies);

/* One call. It need not outlive the tallies that it adds to. */
struct sender {
    const char *tenant_id;
    /* Who sends, and in its details to what. Its time and outcome are ignored. */
    const pd_audit_event *event;
    const char *request;  /* a visitor's method and path, or NULL */
    bool is_stranger;     /* it showed no token, so its address does not set it apart */
    uint64_t last_serial; /* private */
};

/* Before the bytes pass, which they must not if this fails for want of room for the record. */
int tallies_add(struct tallies *tallies, struct sender *sender, size_t sent_bytes,
                size_t received_bytes, pd_error *err);
