#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "services/guest-agent/call/messages.h"
#include "services/guest-agent/call/receipts.h"
#include "tests/unit/unit.h"

/* Settles the key with `size` bytes if it is new, and returns whether it was. */
static bool use(struct receipts *receipts, unsigned number, size_t size)
{
    char key[16];
    pd_text_format(key, sizeof key, "%u", number);
    bool fresh;
    struct receipt *receipt = receipts_claim(receipts, key, 1, &fresh, NULL);
    assert_non_null(receipt);
    pd_autofree void *result = pd_alloc(size);
    if (fresh)
        receipts_settle(receipts, receipt, result, size);
    return fresh;
}

static void test_a_key_belongs_to_one_request_until_it_is_dropped(void **state)
{
    (void)state;
    pd_cleanup(receipts_done) struct receipts receipts;
    receipts_init(&receipts);
    bool fresh;
    pd_error err;
    struct receipt *receipt = receipts_claim(&receipts, "k", 1, &fresh, &err);
    assert_true(fresh);
    assert_ptr_equal(receipts_claim(&receipts, "k", 1, &fresh, &err), receipt);
    assert_false(fresh);
    assert_null(receipts_claim(&receipts, "k", 2, &fresh, &err));
    assert_string_equal(err.reason, PD_REASON_IDEMPOTENCY_KEY_REUSED);
    receipts_drop(&receipts, receipt);
    assert_non_null(receipts_claim(&receipts, "k", 2, &fresh, &err));
    assert_true(fresh);
}

static void test_the_least_recently_used_go_first_and_unsettled_ones_stay(void **state)
{
    (void)state;
    pd_cleanup(receipts_done) struct receipts receipts;
    receipts_init(&receipts);
    bool fresh;
    receipts_claim(&receipts, "unsettled", 1, &fresh, NULL);
    for (unsigned i = 0; i < MAX_RECEIPTS + 10; i++) {
        use(&receipts, i, 1);
        assert_false(use(&receipts, 0, 1));
    }
    assert_int_equal(receipts.by_key.count, MAX_RECEIPTS);
    assert_true(use(&receipts, 1, 1));
    assert_non_null(pd_map_get(&receipts.by_key, "unsettled"));
}

static void test_results_are_bounded_in_bytes(void **state)
{
    (void)state;
    pd_cleanup(receipts_done) struct receipts receipts;
    receipts_init(&receipts);
    for (unsigned i = 0; i < 10; i++)
        use(&receipts, i, PD_MIB);
    assert_int_equal(receipts.bytes, MAX_RECEIPT_BYTES);
    assert_false(use(&receipts, 9, 0));
}

static uint64_t fingerprint_with(const char *first, const char *second)
{
    pd_autoarena pd_arena arena = {0};
    StartProcessRequest request = PADDOCK__V1__START_PROCESS_REQUEST__INIT;
    request.command = pd_message_new(&arena, &paddock__v1__command__descriptor);
    pd_message_put(&request.command->base, "env", first, "", &arena);
    pd_message_put(&request.command->base, "env", second, "", &arena);
    return request_fingerprint(&request.base);
}

static void test_a_fingerprint_ignores_only_the_order_of_maps(void **state)
{
    (void)state;
    assert_int_equal(fingerprint_with("A", "B"), fingerprint_with("B", "A"));
    assert_int_not_equal(fingerprint_with("A", "B"), fingerprint_with("A", "C"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_key_belongs_to_one_request_until_it_is_dropped),
        cmocka_unit_test(test_the_least_recently_used_go_first_and_unsettled_ones_stay),
        cmocka_unit_test(test_results_are_bounded_in_bytes),
        cmocka_unit_test(test_a_fingerprint_ignores_only_the_order_of_maps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
