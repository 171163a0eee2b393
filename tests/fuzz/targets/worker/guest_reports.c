/* A guest's reports of its log and metrics, with "%%" between them. What the host sends on must be
 * within the limits, and dated by the host's clock. */
#include "common/message/sandbox_log.h"
#include "common/message/time.h"
#include "services/host-worker/worker/monitor/backlog.h"
#include "tests/fuzz/support/messages.h"

#define NOW_US INT64_C(1800000000000000)
#define DAY_US (INT64_C(86400) * 1000000)

static void check_report(const sandbox_report *report)
{
    for (size_t i = 0; i < report->n_entries; i++) {
        int64_t time_us = pd_timestamp_us(report->entries[i]->time);
        require(time_us <= NOW_US && time_us >= NOW_US - DAY_US);
        require(pd_log_entry_suits_guest(report->entries[i]));
    }
    for (size_t i = 0; i < report->n_metrics; i++)
        require(pd_metrics_are_sane(report->metrics[i]) &&
                pd_timestamp_us(report->metrics[i]->time) == NOW_US);
    require(!*report->sandbox_id); /* that is for the host to say */
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    pd_cleanup(backlog_done) backlog waiting = backlog_new();
    while (input.length > 0 && backlog_wait_ms(&waiting, 1) == 0) {
        const ProtobufCMessage *given = fuzz_message(
            &paddock__internal__v1__monitor_guest_response__descriptor, fuzz_part(&input), arena);
        pd_autobuffer pd_buffer message = {0};
        pd_error err = {0};
        if (!given)
            return false;
        pd_message_encode(given, &message);
        if (backlog_add(&waiting, &message, 1, NOW_US, &err) < 0)
            return fuzz_refused(&err);
    }
    size_t items = backlog_seal(&waiting, 1, 1);
    const sandbox_report *report = backlog_report(&waiting, arena);
    require(items == report->n_entries + report->n_metrics);
    check_report(report);
    return items > 0;
}

FUZZ_PART("guest_reports", fuzz_one)
