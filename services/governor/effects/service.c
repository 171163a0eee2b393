#include "services/governor/effects/service.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "paddock/internal/v1/spending.rpc.h"
#include "services/governor/audit/reading.h"
#include "services/governor/effects/tally.h"

enum { PAGE_SIZE = 1000, MAX_PAGES = 100, MAX_OPEN_CALLS = 256 };

/* By which replicas' clocks may differ, so that records arrive out of the order of their times. */
#define CLOCK_SKEW_US (10 * INT64_C(1000000))

typedef Paddock__Internal__V1__SummarizeEffectsRequest summary_request;

/* Tool calls that have begun have no record yet. */
static int add_open_calls(pd_db *db, const summary_request *request, struct tally *tally,
                          pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_run(db,
                  PD_SQL("SELECT event FROM audit_deeds WHERE tenant_id = $1"
                         " AND position(convert_to($2, 'UTF8') IN event) > 0 LIMIT $3",
                         pd_db_text(request->tenant_id), pd_db_text(request->sandbox_id),
                         pd_db_int(MAX_OPEN_CALLS)),
                  &arena, &rows, err) < 0)
        return -1;
    if (rows.count == MAX_OPEN_CALLS)
        tally->gap = "too many of the sandbox's calls are still open";
    Paddock__V1__AuditRecord record = PADDOCK__V1__AUDIT_RECORD__INIT;
    record.arrive_time = pd_timestamp_new(&arena, PD_MAX(pd_wall_us(), tally->since_us));
    for (size_t i = 0; i < rows.count; i++) {
        size_t length;
        const void *event = pd_db_next_bytes(&rows, &length);
        if (pd_message_decode(&paddock__v1__audit_event__descriptor, event, length, &arena,
                              &record.event, err) < 0)
            return -1;
        if (pd_text_equal(record.event->sandbox_id, request->sandbox_id))
            tally_add(tally, &record);
    }
    return 0;
}

static int add_records(pd_db *db, const summary_request *request, struct tally *tally,
                       pd_error *err)
{
    struct audit_query query = {request->tenant_id, request->sandbox_id,
                                AUDIT_KINDS(EGRESS) | AUDIT_KINDS(TOOL), .newest_first = true,
                                .size = PAGE_SIZE};
    for (int pages = 0; pages < MAX_PAGES; pages++) {
        pd_autoarena pd_arena arena = {0};
        struct audit_page page;
        if (audit_read(db, &query, &page, &arena, err) < 0)
            return -1;
        for (size_t i = 0; i < page.count; i++) {
            if (pd_timestamp_us(page.records[i]->arrive_time) < tally->since_us - CLOCK_SKEW_US)
                return 0;
            tally_add(tally, page.records[i]);
        }
        if (!page.has_more)
            return 0;
        query.after = page.reached;
    }
    tally->gap = "only the sandbox's newest records were read; `paddock audit list` has the rest";
    return 0;
}

static int note_expiry(pd_db *db, const summary_request *request, struct tally *tally,
                       pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_run(db,
                  PD_SQL("SELECT arrive_time FROM audit_records WHERE tenant_id = $1"
                         " AND sandbox_id = '' AND kind = 'expired' AND position <="
                         " (SELECT egress_expired_position FROM audit_tenants WHERE tenant_id = $1)"
                         " ORDER BY position DESC LIMIT 1",
                         pd_db_text(request->tenant_id)),
                  &arena, &rows, err) < 0)
        return -1;
    if (rows.count > 0 && pd_db_next_time(&rows) >= tally->since_us)
        tally->gap = "some of the tenant's records from since then have expired";
    return 0;
}

/* In this order, what changes meanwhile may be counted twice, and is never missed. */
static int summarize_effects(pd_rpc_context *context, const summary_request *request,
                             Paddock__Internal__V1__SummarizeEffectsResponse *response,
                             pd_error *err)
{
    pd_db *db = context->user;
    if (!*request->sandbox_id)
        return pd_fail(err, PD_INVALID_ARGUMENT, "sandbox_id is missing");
    struct tally tally = {pd_timestamp_us(request->since_time), context->arena};
    bool failed = add_open_calls(db, request, &tally, err) < 0 ||
                  add_records(db, request, &tally, err) < 0 ||
                  note_expiry(db, request, &tally, err) < 0;
    response->effects = tally_finish(&tally);
    return failed ? -1 : 0;
}

void effect_service_serve(pd_db *db, pd_rpc_server *server)
{
    static const pd_effect_service_handlers handlers = {.summarize_effects = summarize_effects};
    pd_serve_effect_service(server, &handlers, db);
}
