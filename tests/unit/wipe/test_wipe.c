#include "common/base/capture.h"
#include "tests/unit/unit.h"

static void assert_left(const char *setting, const char *ways)
{
    pd_autobuffer pd_buffer output = {0};
    pd_error err;
    assert_ok(pd_capture_output((const char *[]){PROBE_PATH, setting, NULL}, (const char *[]){NULL},
                                &output, &err),
              &err);
    assert_string_equal(pd_buffer_text(&output), ways);
}

static void freed_memory_keeps_no_secret(void **state)
{
    (void)state;
    assert_left("on", "");
}

static void without_wiping_it_does(void **state)
{
    (void)state;
    assert_left("off", "small;large;grown;shrunk;library;");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(freed_memory_keeps_no_secret),
        cmocka_unit_test(without_wiping_it_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
