#include "services/governor/egress/service.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/call/caller.h"
#include "common/message/time.h"
#include "common/token/egress_grant.h"
#include "paddock/internal/v1/accounts.rpc.h"
#include "paddock/internal/v1/egress.rpc.h"
#include "paddock/v1/network.rpc.h"
#include "services/governor/audit/batch.h"
#include "services/governor/audit/reading.h"
#include "services/governor/egress/table.h"

enum { MAX_ID = 63, MAX_ENTRY_BYTES = 8192 };

typedef Paddock__Internal__V1__ReportEgressRequest report_request;
typedef Paddock__Internal__V1__ReportEgressRequest__Sandbox sandbox_report;

static bool is_verdict(Paddock__V1__Verdict verdict)
{
    return protobuf_c_enum_descriptor_get_value(&paddock__v1__verdict__descriptor, (int)verdict);
}

static int check_entry(const Paddock__V1__EgressLogEntry *entry, pd_error *err)
{
    if (protobuf_c_message_get_packed_size(&entry->base) > MAX_ENTRY_BYTES)
        return pd_fail(err, PD_INVALID_ARGUMENT, "an entry has more than %d bytes",
                       MAX_ENTRY_BYTES);
    if (pd_timestamp_us(entry->time) <= 0 || !is_verdict(entry->verdict))
        return pd_fail(err, PD_INVALID_ARGUMENT, "an entry has no time, or an unknown verdict");
    return 0;
}

static int check_report(const report_request *request, size_t *entry_count, pd_error *err)
{
    *entry_count = 0;
    for (size_t i = 0; i < request->n_sandboxes; i++) {
        const sandbox_report *report = request->sandboxes[i];
        for (size_t j = 0; j < report->n_entries; j++)
            if (check_entry(report->entries[j], err) < 0)
                return -1;
        *entry_count += report->n_entries;
    }
    return batch_check(request->batch_id, *entry_count, err);
}

/* The grant says whose the entries are, whatever they say themselves. */
static int add_to_batch(pd_rpc_context *context, const sandbox_report *report,
                        struct egress_batch *batch, pd_error *err)
{
    const struct egress_service *service = context->user;
    pd_egress_grant grant;
    if (pd_egress_grant_verify(service->grant_key, report->grant, pd_wall_ms(), GRANT_GRACE_MS,
                               &grant, context->arena, err) < 0)
        return -1;
    if (!pd_text_equal(grant.sandbox.host_id, batch->host_id))
        return pd_fail(err, PD_PERMISSION_DENIED, "the grant is for another host");
    for (size_t i = 0; i < report->n_entries; i++) {
        report->entries[i]->sandbox_id = (char *)grant.sandbox.sandbox_id;
        batch->records[batch->count++] =
            (struct egress_record){grant.sandbox.tenant_id, report->entries[i], grant.chain};
    }
    return 0;
}

static int report_egress(pd_rpc_context *context, const report_request *request,
                         Paddock__Internal__V1__ReportEgressResponse *response, pd_error *err)
{
    (void)response;
    const struct egress_service *service = context->user;
    size_t entry_count;
    if (check_report(request, &entry_count, err) < 0)
        return -1;
    struct egress_batch batch = {
        .host_id = context->peer.host,
        .id = request->batch_id,
        .records = pd_arena_array(context->arena, entry_count, sizeof(struct egress_record)),
    };
    /* One bad grant must not cost other sandboxes their entries. */
    pd_error refusal = {0};
    for (size_t i = 0; i < request->n_sandboxes; i++)
        if (request->sandboxes[i]->n_entries)
            add_to_batch(context, request->sandboxes[i], &batch, &refusal);
    if (egress_table_append(service->db, &batch, pd_wall_us(), err) < 0)
        return -1;
    if (batch.count < entry_count)
        return pd_fail(err, PD_PERMISSION_DENIED, "%zu of %zu entries were not stored: %s",
                       entry_count - batch.count, entry_count, refusal.message);
    return 0;
}

static int erase_egress_log(pd_rpc_context *context,
                            const Paddock__Internal__V1__EraseEgressLogRequest *request,
                            Paddock__Internal__V1__EraseEgressLogResponse *response, pd_error *err)
{
    (void)response;
    const struct egress_service *service = context->user;
    if (!pd_text_is_name(request->tenant_id, MAX_ID))
        return pd_fail(err, PD_INVALID_ARGUMENT, "tenant_id must be a tenant's id");
    if (egress_erase(service->db, request->tenant_id, err) < 0)
        return -1;
    pd_log_info("erased the audit log of tenant %s", request->tenant_id);
    return 0;
}

static int get_egress_totals(pd_rpc_context *context,
                             const Paddock__Internal__V1__GetEgressTotalsRequest *request,
                             Paddock__Internal__V1__GetEgressTotalsResponse *response,
                             pd_error *err)
{
    const struct egress_service *service = context->user;
    size_t count = response->n_sent_bytes = response->n_received_bytes = request->n_tenant_ids;
    response->sent_bytes = pd_arena_array(context->arena, count, sizeof(uint64_t));
    response->received_bytes = pd_arena_array(context->arena, count, sizeof(uint64_t));
    return egress_table_totals(service->db, request->tenant_ids, count, response->sent_bytes,
                               response->received_bytes, err);
}

static int read_query(const Paddock__V1__ListEgressLogRequest *request, const char *tenant_id,
                      struct audit_query *query, pd_arena *arena, pd_error *err)
{
    if (!is_verdict(request->verdict))
        return pd_fail(err, PD_INVALID_ARGUMENT, "verdict %d is unknown", (int)request->verdict);
    *query = (struct audit_query){
        .tenant_id = tenant_id,
        .sandbox_id = request->sandbox_id,
        .kinds = AUDIT_KINDS(EGRESS),
        .outcome = request->verdict ? egress_outcome(request->verdict, arena) : NULL,
        .start_us = pd_timestamp_us(request->start_time),
        .skip_purged = true,
        .newest_first = request->newest_first,
    };
    return audit_query_page(query, request->page_size, request->page_token, err);
}

static int list_egress_log(pd_rpc_context *context,
                           const Paddock__V1__ListEgressLogRequest *request,
                           Paddock__V1__ListEgressLogResponse *response, pd_error *err)
{
    const struct egress_service *service = context->user;
    pd_caller caller;
    struct audit_query query;
    struct audit_page page;
    if (pd_caller_of(context, &caller, err) < 0 ||
        read_query(request, caller.tenant_id, &query, context->arena, err) < 0 ||
        audit_read(service->db, &query, &page, context->arena, err) < 0)
        return -1;
    response->entries = pd_arena_array(context->arena, page.count, sizeof(void *));
    for (size_t i = 0; i < page.count; i++)
        if (page.records[i]->event->egress)
            response->entries[response->n_entries++] = page.records[i]->event->egress;
    char *token = audit_page_token(page.reached, request->newest_first, context->arena);
    if (page.has_more)
        response->next_page_token = token;
    if (!request->newest_first)
        response->follow_token = token;
    return 0;
}

void egress_service_serve(struct egress_service *service, pd_rpc_server *server)
{
    static const pd_egress_report_service_handlers reports = {
        .report_egress = report_egress,
        .erase_egress_log = erase_egress_log,
    };
    static const pd_egress_log_service_handlers log = {.list_egress_log = list_egress_log};
    static const pd_egress_account_service_handlers accounts = {
        .get_egress_totals = get_egress_totals,
    };
    pd_serve_egress_account_service(server, &accounts, service);
    pd_serve_egress_report_service(server, &reports, service);
    pd_serve_egress_log_service(server, &log, service);
}
