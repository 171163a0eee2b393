/* Spools in one folder, and a governor behind real gRPC. */
#include <glob.h>
#include <stdatomic.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/message/message.h"
#include "common/spool/spool.h"
#include "paddock/internal/v1/trail.methods.h"
#include "tests/unit/rpc/peers.h"

typedef Paddock__Internal__V1__ReportAuditRequest report;

static peers *around;
static pd_rpc_channel *channel;
static int folder;

/* The governor's, which has a thread of its own. */
static _Atomic pd_code answer;
static atomic_int taken_count;
static char first_id[64];
static atomic_bool id_has_changed;
static pd_buffer taken;

static int report_audit(const void *handlers, pd_rpc_context *context,
                        const ProtobufCMessage *given, ProtobufCMessage *response, pd_error *err)
{
    (void)handlers, (void)context, (void)response;
    const report *request = (const report *)given;
    if (!*first_id)
        pd_text_copy(first_id, sizeof first_id, request->batch_id);
    id_has_changed |= taken_count == 0 && !pd_text_equal(first_id, request->batch_id);
    pd_code code = answer;
    for (size_t i = 0; code == PD_OK && i < request->n_notes; i++)
        pd_buffer_printf(&taken, "%.1s", request->notes[i]->deed_id);
    taken_count += code == PD_OK ? (int)request->n_notes : 0;
    return code == PD_OK ? 0 : pd_fail(err, code, "no");
}

static pd_spool *open_spool(void)
{
    const pd_spool_settings settings = {around->loop, channel, &pd_method_report_audit, PD_MIB,
                                        folder};
    pd_error err;
    pd_spool *spool = pd_spool_new(&settings, &err);
    assert_non_null(spool);
    return spool;
}

static void add(pd_spool *spool, const char *account, char letter, size_t size)
{
    Paddock__Internal__V1__AuditNote note = PADDOCK__INTERNAL__V1__AUDIT_NOTE__INIT;
    note.deed_id = memset(pd_arena_alloc(&around->arena, size + 1), letter, size);
    report piece = PADDOCK__INTERNAL__V1__REPORT_AUDIT_REQUEST__INIT;
    piece.notes = &(Paddock__Internal__V1__AuditNote *){&note};
    piece.n_notes = 1;
    pd_spool_add(spool, account, &piece.base, 1);
}

static void drain(pd_spool *spool, const char *expected)
{
    while (taken_count < (int)strlen(expected) || pd_spool_flush(spool))
        peers_turn(around);
    assert_string_equal(pd_buffer_text(&taken), expected);
}

/* The last batch's file, or NULL. */
static char *last_file(void)
{
    glob_t found;
    if (glob(pd_arena_format(&around->arena, "%s/spool1-*/*", (char *)around->folder), 0, NULL,
             &found))
        return NULL;
    char *path = pd_arena_strdup(&around->arena, found.gl_pathv[found.gl_pathc - 1]);
    globfree(&found);
    return path;
}

static void an_heir_repeats_a_batch_under_its_id_and_skips_half_a_piece(void **state)
{
    (void)state;
    answer = PD_UNAVAILABLE;
    pd_spool *first = open_spool();
    add(first, "red", 'a', 10);
    add(first, "red", 'b', 10);
    while (pd_spool_flush(first))
        peers_turn(around);
    add(first, "red", 'c', 10);
    add(first, "red", 'd', 1000);
    pd_spool_free(first);
    assert_int_equal(truncate(last_file(), 500), 0);

    answer = PD_OK;
    pd_spool *heir = open_spool();
    add(heir, "red", 'e', 10);
    drain(heir, "abce");
    assert_false(id_has_changed);
    assert_null(last_file());
    pd_spool_free(heir);
}

static void a_living_spool_keeps_its_batches(void **state)
{
    (void)state;
    pd_spool *first = open_spool();
    add(first, "red", 'a', 10);
    pd_spool *second = open_spool();
    assert_false(pd_spool_flush(second));
    drain(first, "a");
    pd_spool_free(first);
    pd_spool_free(second);
}

static void an_account_leaves_room_for_others_and_gets_its_own_back(void **state)
{
    (void)state;
    pd_spool *spool = open_spool();
    while (pd_spool_has_room(spool, "red", 100000))
        add(spool, "red", 'r', 100000);
    while (pd_spool_has_room(spool, "blue", 100000))
        add(spool, "blue", 'b', 100000);
    drain(spool, "rrrrrbbb");
    assert_true(pd_spool_has_room(spool, "red", PD_MIB));
    pd_spool_free(spool);
}

static void set_flag(void *flag)
{
    *(bool *)flag = true;
}

static void await_all(pd_spool *spool)
{
    bool done = false;
    pd_spool_waiter waiter = {.done = set_flag, .user = &done};
    assert_true(pd_spool_await(spool, &waiter));
    while (!done)
        peers_turn(around);
}

static void a_wait_ends_with_the_last_batch_or_with_a_failure(void **state)
{
    (void)state;
    pd_spool *spool = open_spool();
    assert_false(pd_spool_await(spool, &(pd_spool_waiter){0}));
    for (int i = 0; i < 3; i++)
        add(spool, "red", 'a', 200000);
    await_all(spool);
    assert_int_equal(taken_count, 3);

    answer = PD_INVALID_ARGUMENT;
    add(spool, "red", 'x', 10);
    await_all(spool);
    answer = PD_UNAVAILABLE;
    add(spool, "red", 'b', 10);
    await_all(spool);
    answer = PD_OK;
    await_all(spool);
    assert_int_equal(taken_count, 4);
    drain(spool, "aaab");
    pd_spool_free(spool);
}

static int setup(void **state)
{
    (void)state;
    if (peers_setup((void **)&around) < 0)
        return -1;
    answer = PD_OK;
    taken_count = 0;
    id_has_changed = false;
    *first_id = 0;
    pd_rpc_server_add_unary(around->server, &pd_method_report_audit, report_audit, NULL, NULL);
    peers_listen(around);
    channel = peers_connect(around, "api-gateway");
    folder = open(around->folder, O_RDONLY | O_DIRECTORY);
    return 0;
}

static int teardown(void **state)
{
    (void)state;
    pd_close(&folder);
    pd_rpc_channel_free(channel);
    int result = peers_teardown((void **)&around);
    pd_buffer_done(&taken);
    return result;
}

#define with_governor(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_governor(an_heir_repeats_a_batch_under_its_id_and_skips_half_a_piece),
        with_governor(a_living_spool_keeps_its_batches),
        with_governor(an_account_leaves_room_for_others_and_gets_its_own_back),
        with_governor(a_wait_ends_with_the_last_batch_or_with_a_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
