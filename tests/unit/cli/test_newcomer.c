#include "cli/host/newcomer.h"
#include "common/base/text.h"
#include "common/rpc/identity.h"
#include "tests/unit/unit.h"

static void any_machine_name_gives_a_new_host_id(void **state)
{
    (void)state;
    static const char *const stems[][2] = {
        {"Node_7.eu.example.com", "node-7-"},
        {"--a  b--", "a-b-"},
        {"", "host-"},
        {"\xc3\xa9", "host-"},
        {"gke-prod-default-pool-8f2-1c3d4e5f-abcd", "gke-prod-default-pool-8f2-"},
    };
    pd_autoarena pd_arena arena = {0};
    for (size_t i = 0; i < PD_COUNT(stems); i++) {
        const char *id = newcomer_name(stems[i][0], &arena);
        assert_true(pd_text_is_name(id, PD_MAX_HOST_ID));
        assert_non_null(pd_text_after(id, stems[i][1]));
        assert_int_equal(strlen(id), strlen(stems[i][1]) + 5);
    }
}

static void the_address_is_that_towards_the_first_scheduler(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    assert_string_equal(newcomer_address("127.0.0.1:7000,elsewhere:7000", &arena, NULL),
                        "127.0.0.1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_machine_name_gives_a_new_host_id),
        cmocka_unit_test(the_address_is_that_towards_the_first_scheduler),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
