/* Holders and approvers. */
#include "common/base/reason.h"
#include "services/governor/approvals/upkeep.h"
#include "tests/unit/approvals/office.h"

static pd_code extend(const open_request *open, held_piece *piece)
{
    Paddock__Internal__V1__ExtendHoldRequest *request = NEW(extend_hold);
    request->hold = open->hold;
    request->piece = piece;
    call(HOST, &pd_method_extend_hold, request);
    return status.code;
}

/* 0 on failure. */
static Paddock__V1__ApprovalState poll_state(const open_request *open)
{
    Paddock__Internal__V1__PollHoldRequest *request = NEW(poll_hold);
    request->hold = open->hold;
    const Paddock__Internal__V1__PollHoldResponse *response =
        call(HOST, &pd_method_poll_hold, request);
    return response ? response->state : 0;
}

static pd_code close_as(const open_request *open, Paddock__V1__ApprovalState state)
{
    Paddock__Internal__V1__CloseHoldRequest *request = NEW(close_hold);
    request->hold = open->hold;
    request->state = state;
    call(HOST, &pd_method_close_hold, request);
    return status.code;
}

static pd_code approve(const open_request *open, char *idempotency_key)
{
    Paddock__V1__DecideApprovalRequest *request = NEW(decide_approval);
    request->approval_id = open->hold->approval_id;
    request->decision = PADDOCK__V1__DECISION__DECISION_APPROVE;
    request->idempotency_key = idempotency_key;
    AS_USER(decide_approval, request);
    return status.code;
}

static const approval *get(const open_request *open)
{
    Paddock__V1__GetApprovalRequest *request = NEW(get_approval);
    request->approval_id = open->hold->approval_id;
    const Paddock__V1__GetApprovalResponse *response = AS_USER(get_approval, request);
    return response ? response->approval : NULL;
}

static const Paddock__V1__ListApprovalsResponse *list(uint32_t page_size, char *page_token)
{
    Paddock__V1__ListApprovalsRequest *request = NEW(list_approvals);
    request->page_size = page_size;
    request->page_token = page_token;
    return AS_USER(list_approvals, request);
}

static const char *query_text(const char *sql)
{
    pd_db_rows rows;
    assert_ok(pd_db_run(desk.db, PD_SQL(sql, pd_db_text(tenant)), &around->arena, &rows, &status),
              &status);
    const char *text = pd_db_next_text(&rows);
    return text ? text : "";
}

static const char *audited(void)
{
    return query_text(
        "SELECT string_agg(action, ' ' ORDER BY position) FROM audit_records WHERE tenant_id = $1");
}

static void each_move_is_audited_once_however_often_calls_are_repeated(void **state)
{
    (void)state;
    open_request *open = opened(opened(opening("box")));
    assert_int_equal(poll_state(open), PD_APPROVAL(PENDING));
    assert_int_equal(close_as(open, PD_APPROVAL(SENT)), PD_FAILED_PRECONDITION);
    assert_int_equal(approve(open, "first") + approve(open, "first"), PD_OK);
    assert_int_equal(approve(open, "second"), PD_FAILED_PRECONDITION);
    for (int i = 0; i < 2; i++)
        assert_int_equal(poll_state(open), PD_APPROVAL(RELEASED));
    assert_string_equal(audited(), "asked approved released");
    for (int i = 0; i < 2; i++)
        assert_int_equal(close_as(open, PD_APPROVAL(SENT)), PD_OK);
    assert_int_equal(poll_state(opened(open)), PD_APPROVAL(SENT));
    assert_string_equal(audited(), "asked approved released sent");
    assert_null(strstr(query_text("SELECT string_agg(event, '') FROM audit_records"
                                  " WHERE tenant_id = $1"),
                       "private"));
    assert_int_equal(approve(opened(opening("box")), "first"), PD_INVALID_ARGUMENT);
}

static void only_the_holder_takes_the_release(void **state)
{
    (void)state;
    open_request *open = opened(opening("box"));
    approve(open, "");
    open->hold->token.data[0] ^= 1;
    assert_int_equal(poll_state(open), 0);
    assert_int_equal(close_as(open, PD_APPROVAL(NOT_SENT)), PD_NOT_FOUND);
    assert_null(call(HOST, &pd_method_open_hold, open));
    assert_int_equal(get(open)->state, PD_APPROVAL(APPROVED));
}

static void the_grant_must_be_the_calling_hosts(void **state)
{
    (void)state;
    open_request *open = opening("box");
    assert_null(call("two.egress-gateway", &pd_method_open_hold, open));
    assert_contains(status.message, "another host");
    open->subject_case = PADDOCK__INTERNAL__V1__OPEN_HOLD_REQUEST__SUBJECT_TOOL_CALL;
    open->tool_call = pd_message_new(&around->arena, &paddock__v1__held_tool_call__descriptor);
    assert_null(call(HOST, &pd_method_open_hold, open));
    assert_non_null(call("tool-gateway", &pd_method_open_hold, open));
    open->grant[50] ^= 1;
    assert_null(call("tool-gateway", &pd_method_open_hold, open));
    assert_int_equal(status.code, PD_UNAUTHENTICATED);
}

static void a_body_is_shown_only_when_whole_and_then_never_changes(void **state)
{
    (void)state;
    open_request *open = opening("box");
    open->piece = piece_of(0, PD_HELD_PIECE_SIZE, false);
    assert_null(get(opened(open)));
    assert_int_equal(approve(open, ""), PD_NOT_FOUND);
    assert_int_equal(list(0, "")->n_approvals, 0);
    assert_int_equal(extend(open, piece_of(2, 5, true)), PD_INVALID_ARGUMENT);
    assert_int_equal(extend(open, piece_of(1, 5, false)), PD_INVALID_ARGUMENT);
    assert_int_equal(extend(open, piece_of(1, 5, true)), PD_OK);
    extend(open, piece_of(1, 9, true));
    extend(open, piece_of(2, 9, true));
    assert_int_equal(get(open)->body_size, PD_HELD_PIECE_SIZE + 5);
    assert_int_equal(get(open)->body_start.len, 4096);

    Paddock__V1__ReadApprovalBodyRequest *read = NEW(read_approval_body);
    read->approval_id = open->hold->approval_id;
    read->offset = PD_HELD_PIECE_SIZE + 2;
    const Paddock__V1__ReadApprovalBodyResponse *part = AS_USER(read_approval_body, read);
    assert_int_equal(part->data.len, 3);
    assert_memory_equal(part->data.data, "bbb", 3);
    close_as(open, PD_APPROVAL(NOT_SENT));
    assert_null(AS_USER(read_approval_body, read));
    assert_true(pd_error_is(&status, PD_REASON_APPROVAL_BODY_ERASED));
}

static void a_silent_holder_leaves_not_sent_before_a_release_and_unknown_after(void **state)
{
    (void)state;
    open_request *approved = opened(opening("box")), *released = opened(opening("box"));
    approve(approved, "");
    approve(released, "");
    poll_state(released);
    assert_ok(upkeep_end_overdue(&desk, 0, &status), &status);
    assert_int_equal(get(released)->state, PD_APPROVAL(RELEASED));
    assert_ok(upkeep_end_overdue(&desk, pd_wall_us() + DAY_US, &status), &status);
    assert_int_equal(poll_state(approved), PD_APPROVAL(NOT_SENT));
    assert_int_equal(poll_state(released), PD_APPROVAL(UNKNOWN));
    close_as(released, PD_APPROVAL(SENT));
    assert_int_equal(get(released)->state, PD_APPROVAL(SENT));
}

static void who_may_see_and_who_may_decide(void **state)
{
    (void)state;
    open_request *open = opened(opening("box"));
    user.chain =
        pd_chain_extend(user.chain, (pd_chain_link){PD_LINK_KIND(AGENT), "bot"}, &around->arena);
    assert_int_equal(approve(open, ""), PD_PERMISSION_DENIED);
    assert_contains(status.message, "agent");
    user = (pd_caller){tenant, "key", PD_ROLE(MEMBER), "ada"};
    assert_string_equal(get(open)->chain->links[0]->id, "maker");
    assert_int_equal(list(0, "")->n_approvals, 1);
    assert_int_equal(approve(open, ""), PD_PERMISSION_DENIED);
    user.owner = "bob";
    assert_null(get(open));
    assert_true(pd_error_is(&status, PD_REASON_NOT_OWNER));
    assert_int_equal(list(0, "")->n_approvals, 0);
    user = (pd_caller){"stranger", "key", PD_ROLE(ADMIN), "ada"};
    assert_int_equal(approve(open, ""), PD_NOT_FOUND);
    assert_int_equal(list(0, "")->n_approvals, 0);
}

static void a_sandbox_has_a_limit_and_lists_have_pages(void **state)
{
    (void)state;
    open_request *last = NULL;
    for (int i = 0; i < PD_MAX_SANDBOX_HOLDS; i++)
        last = opened(opening("box"));
    assert_null(call(HOST, &pd_method_open_hold, opening("box")));
    assert_int_equal(status.code, PD_RESOURCE_EXHAUSTED);
    opened(last);
    const open_request *other = opened(opening("other"));

    const Paddock__V1__ListApprovalsResponse *page = list(30, "");
    assert_string_equal(page->approvals[0]->id, other->hold->approval_id);
    page = list(30, page->next_page_token);
    assert_int_equal(page->n_approvals, PD_MAX_SANDBOX_HOLDS + 1 - 30);
    assert_string_equal(page->next_page_token, "");
}

/* Adds copies of the tenant's one approval. `changes` are arguments of jsonb_build_object, in which
 * `n` is the copy's number. */
static void multiply(int copies, const char *changes)
{
    query_text(TEXT("INSERT INTO approvals SELECT copy.* FROM approvals, generate_series(1, %d) n,"
                    " jsonb_populate_record(approvals, jsonb_build_object('id', approvals.id || n,"
                    " %s)) copy WHERE approvals.tenant_id = $1 RETURNING id",
                    copies, changes));
}

static void assert_no_room(const char *sandbox_id, const char *cause)
{
    assert_null(call(HOST, &pd_method_open_hold, opening(sandbox_id)));
    assert_int_equal(status.code, PD_RESOURCE_EXHAUSTED);
    assert_contains(status.message, cause);
}

static void a_tenant_waits_for_256_at_most(void **state)
{
    (void)state;
    opened(opening("first"));
    multiply(254, "'sandbox_id', n");
    opened(opening("last"));
    assert_no_room("one-more", "already waits for 256");
}

/* The others are dated ahead, so that the minute cannot pass. */
static void a_sandbox_asks_120_times_a_minute_at_most(void **state)
{
    (void)state;
    opened(opening("first"));
    multiply(119, "'sandbox_id', 'box', 'hold_time', NULL, 'create_time', now() + '1 day'");
    opened(opening("box"));
    query_text("UPDATE approvals SET create_time = now() + '1 day' WHERE tenant_id = $1"
               " RETURNING id");
    assert_no_room("box", "120 approvals a minute");
    opened(opening("other"));
}

static void what_is_to_be_approved_has_160_kib_at_most(void **state)
{
    (void)state;
    enum { LIMIT = 160 * 1024, TAG_AND_LENGTH = 4 };
    for (int over = 0; over <= 1; over++) {
        open_request *open = opening("box");
        open->request->url = TEXT("%0*d", LIMIT - TAG_AND_LENGTH + over, 0);
        assert_int_equal(protobuf_c_message_get_packed_size(&open->request->base), LIMIT + over);
        call(HOST, &pd_method_open_hold, open);
        assert_int_equal(status.code, over ? PD_INVALID_ARGUMENT : PD_OK);
    }
}

static void only_those_that_have_ended_are_trimmed(void **state)
{
    (void)state;
    const open_request *waiting = opened(opening("box"));
    for (int i = 0; i < 3; i++)
        close_as(opened(opening("box")), PD_APPROVAL(NOT_SENT));
    assert_ok(upkeep_trim(&desk, pd_wall_us(), NULL, &status), &status);
    assert_int_equal(list(0, "")->n_approvals, 3);
    assert_ok(upkeep_trim(&desk, pd_wall_us() + 2 * DAY_US, NULL, &status), &status);
    assert_int_equal(list(0, "")->n_approvals, 1);
    assert_non_null(get(waiting));
}

static void erasing_leaves_nothing_and_lets_nothing_in(void **state)
{
    (void)state;
    set_webhook("chat", "https://a.test/", false, "key");
    const open_request *purged = opened(opening("purged")), *kept = opened(opening("kept"));
    assert_ok(upkeep_erase_sandbox(&desk, tenant, "purged", &status), &status);
    assert_null(get(purged));
    assert_non_null(get(kept));
    assert_string_equal(audited(), "asked asked not_sent");
    assert_ok(upkeep_erase_tenant(&desk, tenant, &status), &status);
    assert_null(call(HOST, &pd_method_open_hold, opening("late")));
    assert_int_equal(query_number(desk.db, "SELECT (SELECT count(*) FROM approval_pieces)"
                                           " + (SELECT count(*) FROM approval_receipts)"
                                           " + (SELECT count(*) FROM webhook_messages)"),
                     0);
}

static bool is_stored_in_the_clear(const char *text)
{
    static const char sql[] =
        "SELECT EXISTS (SELECT FROM (SELECT t::text FROM approvals t"
        " UNION ALL SELECT t::text FROM approval_pieces t UNION ALL SELECT t::text FROM webhooks t"
        " UNION ALL SELECT t::text FROM approval_receipts t"
        " UNION ALL SELECT t::text FROM webhook_messages t) every (line)"
        " WHERE strpos(line, $1) > 0 OR strpos(line, encode(convert_to($1, 'UTF8'), 'hex')) > 0)";
    pd_db_rows rows;
    assert_ok(pd_db_run(desk.db, PD_SQL(sql, pd_db_text(text)), &around->arena, &rows, &status),
              &status);
    return pd_db_next_bool(&rows);
}

static void what_is_private_is_stored_sealed_for_its_row(void **state)
{
    (void)state;
    const char *secret = set_webhook("chat", "https://a.test/hook-token", false, "key");
    open_request *open = opening("box");
    Paddock__V1__HeldRequest__Header header = PADDOCK__V1__HELD_REQUEST__HEADER__INIT;
    header.value = "a private header";
    open->request->headers = (Paddock__V1__HeldRequest__Header *[]){&header};
    open->request->n_headers = 1;
    open->piece->data = pd_bytes_of("a private body");
    assert_string_equal(get(opened(open))->request->headers[0]->value, header.value);
    const char *private[] = {secret, "hook-token", "push?private", header.value, "a private body"};
    for (size_t i = 0; i < PD_COUNT(private); i++)
        assert_false(is_stored_in_the_clear(private[i]));
    assert_true(is_stored_in_the_clear("sixteen bytes ok"));

    const open_request *other = opened(opening("other"));
    query_text("UPDATE approval_pieces SET data = (SELECT data FROM approval_pieces JOIN approvals"
               " ON id = approval_id WHERE tenant_id = $1 AND sandbox_id = 'box') RETURNING ''");
    assert_null(get(other));
    assert_int_equal(status.code, PD_DATA_LOSS);
}

static void without_the_broker_only_a_key_that_is_in_use_serves(void **state)
{
    (void)state;
    open_request *open = opened(opening("box"));
    broker_fails = true;
    assert_int_equal(approve(open, ""), PD_OK);
    tenant_keys_forget(desk.keys, INT64_MAX);
    assert_int_equal(poll_state(open), 0);
    broker_fails = false;
    assert_int_equal(status.code, PD_UNAVAILABLE);
    assert_null(strstr(status.message, "/etc"));
    assert_int_equal(poll_state(open), PD_APPROVAL(RELEASED));
}

static void a_sandbox_waits_until_shortly_after_the_end(void **state)
{
    (void)state;
    opened(opening("open"));
    opened(opening("unasked"));
    close_as(opened(opening("ended")), PD_APPROVAL(NOT_SENT));
    char *ids[] = {"open", "ended", "other"};
    pd_db_rows found;
    assert_ok(approvals_find_waiting(desk.db, ids, 3, 1, &found, &around->arena, &status), &status);
    assert_int_equal(found.count, 2);
    assert_ok(approvals_find_waiting(desk.db, ids, 3, pd_wall_us() + DAY_US, &found, &around->arena,
                                     &status),
              &status);
    assert_int_equal(found.count, 1);
    assert_string_equal(pd_db_next_text(&found), "open");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        tenant_test(each_move_is_audited_once_however_often_calls_are_repeated),
        tenant_test(only_the_holder_takes_the_release),
        tenant_test(the_grant_must_be_the_calling_hosts),
        tenant_test(a_body_is_shown_only_when_whole_and_then_never_changes),
        tenant_test(a_silent_holder_leaves_not_sent_before_a_release_and_unknown_after),
        tenant_test(who_may_see_and_who_may_decide),
        tenant_test(a_sandbox_has_a_limit_and_lists_have_pages),
        tenant_test(a_tenant_waits_for_256_at_most),
        tenant_test(a_sandbox_asks_120_times_a_minute_at_most),
        tenant_test(what_is_to_be_approved_has_160_kib_at_most),
        tenant_test(only_those_that_have_ended_are_trimmed),
        tenant_test(what_is_private_is_stored_sealed_for_its_row),
        tenant_test(without_the_broker_only_a_key_that_is_in_use_serves),
        tenant_test(a_sandbox_waits_until_shortly_after_the_end),
        tenant_test(erasing_leaves_nothing_and_lets_nothing_in),
    };
    return cmocka_run_group_tests(tests, office_setup, office_teardown);
}
