/* Budgets as people type them. */
#include "cli/budget/limits.h"
#include "common/json/json.h"
#include "tests/unit/unit.h"

static void expect(char *word, const char *part)
{
    pd_autoarena pd_arena arena = {0};
    pd_autobuffer pd_buffer text = {0};
    Paddock__V1__UpdateBudgetRequest request = PADDOCK__V1__UPDATE_BUDGET_REQUEST__INIT;
    pd_error err;
    if (describe_limits((cli_list){1, &word}, &request, &arena, &err) == 0)
        pd_json_encode(&request.base, 0, &text);
    else
        pd_buffer_append_text(&text, err.message);
    assert_contains(pd_buffer_text(&text), part);
}

static void each_kind_has_its_form(void **state)
{
    (void)state;
    expect("requests=0, Secret-Uses=3,compute=1h30m",
           "{\"requests\":\"0\",\"secretUses\":\"3\",\"computeTime\":\"5400s\"}");
    expect("sent=500B,received=64k", "{\"sentBytes\":\"500\",\"receivedBytes\":\"65536\"}");
    expect("sent=2GiB,received=0", "{\"sentBytes\":\"2147483648\",\"receivedBytes\":\"0\"}");
    expect("sent=None,compute=none", "\"lift\":[\"sent_bytes\",\"compute_time\"]");
}

static void what_could_be_misread_is_refused(void **state)
{
    (void)state;
    char *const sizes[] = {"sent=100", "sent=",    "sent=M",  "sent=1.5G",
                           "sent=1X",  "sent=1BB", "sent=1 M"};
    for (size_t i = 0; i < PD_COUNT(sizes); i++)
        expect(sizes[i], "is no size with a unit");
    expect("sent=99999999T", "too large");
    expect("requests=-1", "requests: ");
    expect("requests", "'requests' is no limit; write requests=N");
    expect("bytes=1M", "'bytes' is no limit");
    expect("requests=1,requests=none", "requests is given twice");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_has_its_form),
        cmocka_unit_test(what_could_be_misread_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
