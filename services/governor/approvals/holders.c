/* HoldingService. A holder's host may have been taken over, so all that it says is checked, and
 * only the scheduler's grant says whose a request is. */
#include <sodium.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/random.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "common/policy/policy.h"
#include "common/token/egress_grant.h"
#include "paddock/internal/v1/holding.rpc.h"
#include "services/governor/approvals/desk.h"
#include "services/governor/approvals/upkeep.h"

enum {
    MAX_ID = 63,
    MAX_RULE = 256,
    MAX_DETAIL = 1024,
    MAX_STATUS = 999,
    MAX_TENANT_HOLDS = 256,
    MAX_HOLDS_A_MINUTE = 120, /* of one sandbox */
};
/* A head of 32 KiB in which every byte is escaped. */
#define MAX_SUBJECT_SIZE (160 * PD_KIB)
#define MAX_TENANT_BYTES (1024 * PD_MIB)
#define MINUTE_US INT64_C(60000000)
/* In which an approval's end reaches its sandbox, and the host notices that traffic. */
#define NEWS_US INT64_C(15000000)

#define SUBJECT(name) PADDOCK__INTERNAL__V1__OPEN_HOLD_REQUEST__SUBJECT_##name

typedef Paddock__Internal__V1__OpenHoldRequest open_request;
typedef Paddock__Internal__V1__HeldPiece held_piece;
typedef Paddock__Internal__V1__Hold hold_name;

static int check_name(const hold_name *name, pd_error *err)
{
    if (!name || !pd_text_is_name(name->approval_id, PD_ID_SIZE - 1) ||
        name->token.len != PD_HOLD_TOKEN_SIZE)
        return pd_fail(err, PD_INVALID_ARGUMENT, "a hold needs an id, and a token of %d bytes",
                       PD_HOLD_TOKEN_SIZE);
    return 0;
}

static int check_holder(const struct approval_row *row, const hold_name *name, pd_error *err)
{
    if (row->token.len != name->token.len ||
        sodium_memcmp(row->token.data, name->token.data, name->token.len) != 0)
        return approvals_fail_missing(name->approval_id, err);
    return 0;
}

static int check_piece(const held_piece *piece, pd_error *err)
{
    bool fits = piece && (piece->body_sha256.len == crypto_hash_sha256_BYTES
                              ? piece->data.len <= PD_HELD_PIECE_SIZE
                              : !piece->body_sha256.len && piece->data.len == PD_HELD_PIECE_SIZE);
    if (!fits)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "a piece has %zu KiB; the last may have less, and has the body's SHA-256",
                       PD_HELD_PIECE_SIZE / PD_KIB);
    if (piece->index >= PD_MAX_HELD_BODY / PD_HELD_PIECE_SIZE)
        return pd_fail(err, PD_INVALID_ARGUMENT, "its body may have at most %zu MiB",
                       PD_MAX_HELD_BODY / PD_MIB);
    return 0;
}

static int check_opening(const open_request *request, pd_error *err)
{
    if (check_name(request->hold, err) < 0 || check_piece(request->piece, err) < 0)
        return -1;
    const ProtobufCMessage *subject =
        request->subject_case == SUBJECT(REQUEST)     ? &request->request->base
        : request->subject_case == SUBJECT(TOOL_CALL) ? &request->tool_call->base
                                                      : NULL;
    if (!subject || protobuf_c_message_get_packed_size(subject) > MAX_SUBJECT_SIZE)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "a hold needs a request or a tool call of at most %zu KiB",
                       MAX_SUBJECT_SIZE / PD_KIB);
    if (request->piece->index != 0 || strlen(request->rule) > MAX_RULE ||
        request->timeout_seconds > PD_MAX_ASK_SECONDS)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "a hold opens with piece 0, a rule of at most %d bytes, and a timeout of at "
                       "most a day",
                       MAX_RULE);
    return 0;
}

static int check_grant(pd_rpc_context *context, const open_request *request, pd_egress_grant *grant,
                       pd_error *err)
{
    const struct desk *desk = context->user;
    if (pd_egress_grant_verify(desk->grant_key, request->grant, pd_wall_ms(), 0, grant,
                               context->arena, err) < 0)
        return -1;
    if (pd_text_equal(context->peer.service, "tool-gateway"))
        return 0;
    if (!pd_text_equal(grant->sandbox.host_id, context->peer.host))
        return pd_fail(err, PD_PERMISSION_DENIED, "the grant is for another host");
    if (request->subject_case != SUBJECT(REQUEST))
        return pd_fail(err, PD_PERMISSION_DENIED, "only the tool-gateway holds tool calls");
    return 0;
}

static approval *summary_of(const open_request *request, const pd_egress_grant *grant,
                            int64_t now_us, pd_arena *arena)
{
    int64_t seconds = request->timeout_seconds ? request->timeout_seconds : PD_DEFAULT_ASK_SECONDS;
    approval *summary = pd_message_new(arena, &paddock__v1__approval__descriptor);
    summary->id = request->hold->approval_id;
    summary->sandbox_id = (char *)grant->sandbox.sandbox_id;
    summary->owner = (char *)grant->owner;
    summary->chain = (pd_chain *)grant->chain;
    summary->rule = request->rule;
    summary->create_time = pd_timestamp_new(arena, now_us);
    summary->expire_time = pd_timestamp_new(arena, now_us + seconds * 1000000);
    if (request->subject_case == SUBJECT(TOOL_CALL)) {
        summary->subject_case = PADDOCK__V1__APPROVAL__SUBJECT_TOOL_CALL;
        summary->tool_call = request->tool_call;
        return summary;
    }
    summary->subject_case = PADDOCK__V1__APPROVAL__SUBJECT_REQUEST;
    summary->request = pd_message_new(arena, &paddock__v1__held_request__descriptor);
    summary->request->method = request->request->method;
    summary->request->url = request->request->url;
    return summary;
}

static int check_room(const struct approval_load *load, pd_error *err)
{
    if (load->sandbox_open >= PD_MAX_SANDBOX_HOLDS)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED, "the sandbox already waits for %d approvals",
                       PD_MAX_SANDBOX_HOLDS);
    if (load->sandbox_recent >= MAX_HOLDS_A_MINUTE)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED, "a sandbox may ask for %d approvals a minute",
                       MAX_HOLDS_A_MINUTE);
    if (load->tenant_open >= MAX_TENANT_HOLDS)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED, "the tenant already waits for %d approvals",
                       MAX_TENANT_HOLDS);
    return 0;
}

/* What a step of a holder's gets as its request. */
struct word {
    const hold_name *name;
    const void *said;
};

static int add_piece(pd_db_transaction *transaction, struct change *change, pd_error *err)
{
    const struct word *word = change->request;
    const held_piece *piece = word->said;
    approval *summary = change->row.summary;
    uint64_t offset = (uint64_t)piece->index * PD_HELD_PIECE_SIZE;
    if (check_holder(&change->row, word->name, err) < 0)
        return -1;
    change->row.hold_us = change->now_us;
    if (summary->state != APPROVAL_ARRIVING || offset < summary->body_size)
        return 0; /* a repeat, which must not change what an approver may have seen */
    if (offset > summary->body_size)
        return pd_fail(err, PD_INVALID_ARGUMENT, "piece %u is not the next", piece->index);
    struct approval_load load;
    if (approvals_measure(transaction, &change->row, change->now_us, &load, err) < 0)
        return -1;
    if (piece->index > 0 && (uint64_t)load.tenant_open_bytes + piece->data.len > MAX_TENANT_BYTES)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED,
                       "the tenant's requests that wait already have %zu MiB",
                       MAX_TENANT_BYTES / PD_MIB);
    approvals_add_piece(transaction, &change->row, piece->index, piece->data);
    summary->body_size += piece->data.len;
    if (piece->body_sha256.len) {
        summary->body_sha256 = pd_arena_alloc(change->arena, 2 * piece->body_sha256.len + 1);
        pd_hex_encode(summary->body_sha256, piece->body_sha256.data, piece->body_sha256.len);
        course_show(summary, change->now_us, change->arena);
    }
    return 0;
}

static struct change change_for(pd_rpc_context *context, const struct word *word, change_step *step)
{
    return (struct change){context->user, context->arena, word, step, word->name->approval_id};
}

struct opening {
    const open_request *request;
    struct approval_row fresh;
    struct change change;
};

static int open_work(pd_db_transaction *transaction, void *user, pd_error *err)
{
    struct opening *work = user;
    const open_request *request = work->request;
    struct approval_load load;
    if (approvals_lock_tenant(transaction, work->fresh.tenant_id, err) < 0 ||
        approvals_measure(transaction, &work->fresh, work->fresh.hold_us - MINUTE_US, &load, err) <
            0 ||
        (!load.has_id && check_room(&load, err) < 0))
        return -1;
    if (!load.has_id)
        approvals_add(transaction, &work->fresh,
                      request->subject_case == SUBJECT(REQUEST) ? request->request : NULL);
    return change_within(transaction, &work->change, err);
}

static int open_hold(pd_rpc_context *context, const open_request *request,
                     Paddock__Internal__V1__OpenHoldResponse *response, pd_error *err)
{
    (void)response;
    const struct desk *desk = context->user;
    pd_egress_grant grant;
    if (check_opening(request, err) < 0 || check_grant(context, request, &grant, err) < 0)
        return -1;
    const record_key *key =
        tenant_keys_get(desk->keys, grant.sandbox.tenant_id, context->arena, err);
    if (!key)
        return -1;
    int64_t now_us = pd_wall_us();
    const struct word word = {request->hold, request->piece};
    struct opening work = {request,
                           {grant.sandbox.tenant_id, request->hold->token, now_us,
                            summary_of(request, &grant, now_us, context->arena), key},
                           change_for(context, &word, add_piece)};
    if (pd_db_transact(desk->db, open_work, &work, err) < 0)
        return -1;
    change_done(&work.change);
    return 0;
}

static int extend_hold(pd_rpc_context *context,
                       const Paddock__Internal__V1__ExtendHoldRequest *request,
                       Paddock__Internal__V1__ExtendHoldResponse *response, pd_error *err)
{
    (void)response;
    if (check_name(request->hold, err) < 0 || check_piece(request->piece, err) < 0)
        return -1;
    const struct word word = {request->hold, request->piece};
    struct change change = change_for(context, &word, add_piece);
    return change_run(&change, err);
}

static int find_held(pd_rpc_context *context, const hold_name *name, struct approval_row *row,
                     pd_error *err)
{
    const struct desk *desk = context->user;
    if (check_name(name, err) < 0 ||
        approvals_peek(desk->db, desk->keys, name->approval_id, row, context->arena, err) < 0)
        return -1;
    return check_holder(row, name, err);
}

static int take_poll(pd_db_transaction *transaction, struct change *change, pd_error *err)
{
    (void)transaction;
    const struct word *word = change->request;
    if (check_holder(&change->row, word->name, err) < 0)
        return -1;
    change->row.hold_us = change->now_us;
    course_poll(change->row.summary, change->now_us, change->arena);
    return 0;
}

/* Most polls only read. */
static bool poll_would_change(const struct desk *desk, const struct approval_row *row,
                              pd_arena *arena)
{
    int64_t now_us = pd_wall_us();
    approval next = *row->summary;
    course_poll(&next, now_us, arena);
    return next.state != row->summary->state ||
           (course_is_open(&next) && (now_us - row->hold_us) / 1000 > desk->holder_timeout_ms / 6);
}

static int poll_hold(pd_rpc_context *context, const Paddock__Internal__V1__PollHoldRequest *request,
                     Paddock__Internal__V1__PollHoldResponse *response, pd_error *err)
{
    struct approval_row row;
    if (find_held(context, request->hold, &row, err) < 0)
        return -1;
    if (poll_would_change(context->user, &row, context->arena)) {
        const struct word word = {request->hold};
        struct change change = change_for(context, &word, take_poll);
        if (change_run(&change, err) < 0)
            return -1;
        row = change.row;
    }
    bool arriving = row.summary->state == APPROVAL_ARRIVING;
    response->state = arriving ? PD_APPROVAL(PENDING) : row.summary->state;
    response->refusal = (char *)course_refusal(row.summary, context->arena);
    return 0;
}

static int read_hold(pd_rpc_context *context, const Paddock__Internal__V1__ReadHoldRequest *request,
                     Paddock__Internal__V1__ReadHoldResponse *response, pd_error *err)
{
    const struct desk *desk = context->user;
    struct approval_row row;
    if (find_held(context, request->hold, &row, err) < 0)
        return -1;
    return approvals_read_piece(desk->db, &row, request->index, &response->data, context->arena,
                                err);
}

static int take_close(pd_db_transaction *transaction, struct change *change, pd_error *err)
{
    (void)transaction;
    const struct word *word = change->request;
    const Paddock__Internal__V1__CloseHoldRequest *close = word->said;
    if (check_holder(&change->row, word->name, err) < 0)
        return -1;
    char *detail = pd_arena_copy(change->arena, close->detail, strnlen(close->detail, MAX_DETAIL));
    pd_utf8_repair(detail);
    return course_close(change->row.summary, close->state,
                        close->status <= MAX_STATUS ? close->status : 0, detail, change->now_us,
                        change->arena, err);
}

static int close_hold(pd_rpc_context *context,
                      const Paddock__Internal__V1__CloseHoldRequest *request,
                      Paddock__Internal__V1__CloseHoldResponse *response, pd_error *err)
{
    (void)response;
    if (check_name(request->hold, err) < 0)
        return -1;
    const struct word word = {request->hold, request};
    struct change change = change_for(context, &word, take_close);
    return change_run(&change, err);
}

static int find_waiting_sandboxes(pd_rpc_context *context,
                                  const Paddock__Internal__V1__FindWaitingSandboxesRequest *request,
                                  Paddock__Internal__V1__FindWaitingSandboxesResponse *response,
                                  pd_error *err)
{
    const struct desk *desk = context->user;
    pd_db_rows found = {0};
    if (request->n_sandbox_ids > 0 &&
        approvals_find_waiting(desk->db, request->sandbox_ids, request->n_sandbox_ids,
                               pd_wall_us() - NEWS_US, &found, context->arena, err) < 0)
        return -1;
    response->sandbox_ids = pd_arena_array(context->arena, found.count, sizeof(char *));
    while (response->n_sandbox_ids < found.count)
        response->sandbox_ids[response->n_sandbox_ids++] = pd_db_next_text(&found);
    return 0;
}

static int erase_approvals(pd_rpc_context *context,
                           const Paddock__Internal__V1__EraseApprovalsRequest *request,
                           Paddock__Internal__V1__EraseApprovalsResponse *response, pd_error *err)
{
    (void)response;
    if (!pd_text_is_name(request->tenant_id, MAX_ID))
        return pd_fail(err, PD_INVALID_ARGUMENT, "tenant_id must be a tenant's id");
    if (*request->sandbox_id)
        return upkeep_erase_sandbox(context->user, request->tenant_id, request->sandbox_id, err);
    return upkeep_erase_tenant(context->user, request->tenant_id, err);
}

void desk_serve_holders(struct desk *desk, pd_rpc_server *server)
{
    static const pd_holding_service_handlers handlers = {
        .open_hold = open_hold,
        .extend_hold = extend_hold,
        .poll_hold = poll_hold,
        .read_hold = read_hold,
        .close_hold = close_hold,
        .find_waiting_sandboxes = find_waiting_sandboxes,
        .erase_approvals = erase_approvals,
    };
    pd_serve_holding_service(server, &handlers, desk);
}
