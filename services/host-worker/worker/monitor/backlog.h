/* One sandbox's log entries and samples, from when its guest sends them until the governor has
 * them. Everything that comes in is hostile. */
#pragma once

#include "common/base/allowance.h"
#include "common/message/message.h"
#include "paddock/internal/v1/monitor.pb-c.h"

typedef Paddock__Internal__V1__MonitorGuestResponse guest_report;
typedef Paddock__Internal__V1__SandboxReport sandbox_report;

/* An encoded SandboxReport. */
typedef struct backlog_part {
    pd_buffer bytes;
    size_t items;
} backlog_part;

typedef struct backlog {
    pd_allowance allowance;
    pd_allowance samples;
    backlog_part open;
    backlog_part sealed; /* it never changes, so that it can be sent again */
    int64_t number;      /* of `sealed` */
    int64_t sealed_ms;
} backlog;

backlog backlog_new(void);
void backlog_done(backlog *self);

/* How long to leave the guest's next message unread: 0, a time, or -1 until there is room. */
int64_t backlog_wait_ms(const backlog *self, int64_t now_ms);

/* Takes in an encoded MonitorGuestResponse, or none of it if it breaks a limit. */
int backlog_add(backlog *self, const pd_buffer *message, int64_t now_ms, int64_t wall_us,
                pd_error *err);

size_t backlog_bytes(const backlog *self);

/* Unless a part is sealed already, seals what is open. Returns how many items are sealed. */
size_t backlog_seal(backlog *self, int64_t number, int64_t now_ms);
sandbox_report *backlog_report(const backlog *self, pd_arena *arena);
void backlog_drop_sealed(backlog *self);
