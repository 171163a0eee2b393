#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/base/log.h"
#include "common/base/log_record.h"
#include "common/base/memory.h"
#include "common/base/request_id.h"
#include "common/base/text.h"
#include "tests/unit/unit.h"

static void context_is_added_and_the_cause_is_kept(void **state)
{
    (void)state;
    pd_error err;
    assert_int_equal(pd_fail_reason(&err, PD_NOT_FOUND, "GONE", "no %s", "file"), -1);
    assert_int_equal(pd_wrap(&err, "step %d", 2), -1);
    assert_string_equal(err.message, "step 2: no file");
    assert_int_equal(err.code, PD_NOT_FOUND);
    assert_true(pd_error_is(&err, "GONE"));

    pd_error_set_errno(&err, ENOSPC, "cannot write");
    assert_string_equal(err.message, "cannot write: No space left on device");
    assert_int_equal(err.code, PD_RESOURCE_EXHAUSTED);
}

static void an_error_is_fit_for_a_header_whatever_went_in(void **state)
{
    (void)state;
    pd_error err;
    pd_error_set(&err, PD_INTERNAL, "A\r\nB: c", "%*sé", (int)sizeof err.message - 2, "");
    assert_string_equal(err.reason, "");
    assert_true(pd_utf8_valid(err.message, strlen(err.message)));
    assert_int_equal(pd_code_from_number(17), PD_UNKNOWN);
    assert_int_equal(pd_code_from_number(-1), PD_UNKNOWN);
}

/* What logging `text` at `level` writes. */
static const char *logged(pd_log_format format, pd_log_level level, const char *text,
                          const pd_log_field *fields)
{
    static char output[512];
    pd_autoclose int capture = memfd_create("log", MFD_CLOEXEC);
    pd_autoclose int saved = dup(STDERR_FILENO);
    dup2(capture, STDERR_FILENO);
    pd_log_setup("test", PD_LOG_INFO, format);
    if (fields)
        pd_log_record(level, text, fields);
    else
        pd_log(level, "%s", text);
    dup2(saved, STDERR_FILENO);
    memset(output, 0, sizeof output);
    assert_true(pread(capture, output, sizeof output - 1, 0) >= 0);
    return output;
}

static void text_from_outside_cannot_forge_a_log_line(void **state)
{
    (void)state;
    static const char hostile[] = "a\nb\x1b[2J\"\xff";
    assert_contains(logged(PD_LOG_TEXT, PD_LOG_WARN, hostile, NULL),
                    " warn test: a\\nb\\u001b[2J\"?\n");
    assert_contains(logged(PD_LOG_JSON, PD_LOG_WARN, hostile, NULL),
                    "\"message\":\"a\\nb\\u001b[2J\\\"?\"}\n");
    assert_string_equal(logged(PD_LOG_TEXT, PD_LOG_DEBUG, "below the level", NULL), "");
}

static void fields_and_the_request_id_stay_apart(void **state)
{
    (void)state;
    const pd_log_field fields[] = {{"a", "1"}, {"none", ""}, {"b", "x\" c=\xff\n"}, {0}};
    {
        PD_REQUEST_SCOPE(&(pd_request_id){"r"});
        assert_contains(logged(PD_LOG_TEXT, PD_LOG_INFO, "m", fields),
                        ": m a=1 b=\"x\\\" c=?\\n\" request_id=r\n");
        assert_contains(logged(PD_LOG_JSON, PD_LOG_INFO, "m", fields),
                        ":\"m\",\"a\":\"1\",\"b\":\"x\\\" c=?\\n\",\"request_id\":\"r\"}\n");
    }
    assert_contains(logged(PD_LOG_TEXT, PD_LOG_INFO, "m", NULL), ": m\n");
}

static void a_request_id_is_short_and_plain(void **state)
{
    (void)state;
    char text[66] = "";
    memset(text, 'a', 64);
    pd_request_id longest = pd_request_id_parse(text);
    assert_string_equal(longest.text, text);
    text[64] = 'a';
    const char *const bad[] = {NULL, "", text, "a b", "a\n", "é"};
    for (size_t i = 0; i < PD_COUNT(bad); i++)
        assert_int_equal(pd_request_id_parse(bad[i]).text[0], '\0');
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(context_is_added_and_the_cause_is_kept),
        cmocka_unit_test(an_error_is_fit_for_a_header_whatever_went_in),
        cmocka_unit_test(text_from_outside_cannot_forge_a_log_line),
        cmocka_unit_test(fields_and_the_request_id_stay_apart),
        cmocka_unit_test(a_request_id_is_short_and_plain),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
