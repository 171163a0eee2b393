/* The monitor's client, against a peer that says whatever the test likes. */
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "services/host-worker/runtime/qemu/qmp.h"
#include "tests/unit/unit.h"

#define GREETING "{\"QMP\": {}}\r\n{\"return\": {}}\r\n"

enum { PATIENT_MS = 60000, HASTY_MS = 50 };

/* The outcome of one command, when the peer has said `script` and then falls silent or hangs up. */
static pd_error converse(const char *script, bool hang_up, int64_t wait_ms)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    pd_autoclose int peer = ends[1];
    pd_error err = {0};
    assert_ok(pd_write_all(peer, script, strlen(script), &err), &err);
    if (hang_up)
        shutdown(peer, SHUT_WR);
    vmm_link link = {.exit_fd = -1, .deadline_ms = pd_monotonic_ms() + wait_ms};
    pd_auto(qmp) qmp *monitor = qmp_open(&link, ends[0], &err);
    if (monitor && qmp_execute(monitor, "cont", NULL, -1, &err) == 0)
        qmp_await_resume(monitor, &err);
    return err;
}

static void takes_events_before_and_after_the_answer(void **state)
{
    (void)state;
    const char *const scripts[] = {
        GREETING "{\"event\": \"RESUME\"}\r\n{\"return\": {}}\r\n",
        "{\"return\": 1}\n" GREETING "{\"return\": {}}\n{\"event\": 7}\n{\"event\": \"RESUME\"}\n",
    };
    for (size_t i = 0; i < PD_COUNT(scripts); i++)
        assert_int_equal(converse(scripts[i], true, PATIENT_MS).code, PD_OK);
}

static void reports_a_refusal(void **state)
{
    (void)state;
    pd_error err = converse(GREETING "{\"error\": {\"desc\": \"no way\"}}\n", false, PATIENT_MS);
    assert_string_equal(err.message, "QEMU refused cont: no way");
    assert_int_equal(converse(GREETING "{\"error\": 3}\n", false, PATIENT_MS).code, PD_INTERNAL);
}

static void gives_up_on_a_bad_peer(void **state)
{
    (void)state;
    assert_int_equal(converse(GREETING, false, HASTY_MS).code, PD_DEADLINE_EXCEEDED);
    assert_int_equal(converse(GREETING "{\"ret", true, PATIENT_MS).code, PD_UNAVAILABLE);
    assert_int_equal(converse("[]\n", false, PATIENT_MS).code, PD_INTERNAL);

    pd_autofree char *deep = pd_alloc(QMP_MAX_MESSAGE + 1);
    memset(deep, '[', QMP_MAX_MESSAGE);
    assert_int_equal(converse(deep, false, PATIENT_MS).code, PD_RESOURCE_EXHAUSTED);
    deep[QMP_MAX_MESSAGE - 1] = '\n';
    assert_int_equal(converse(deep, false, PATIENT_MS).code, PD_INTERNAL);
}

static void survives_damaged_talk(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        char script[] = GREETING "{\"error\": {\"desc\": \"\\u00e9 %s%n\"}}\n";
        for (int i = 0; i < 2; i++)
            script[next_random(&seed) % (sizeof script - 1)] = (char)next_random(&seed);
        pd_error err = converse(script, true, PATIENT_MS);
        assert_int_not_equal(err.code, PD_OK);
        assert_true(pd_utf8_valid(err.message, strlen(err.message)));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(takes_events_before_and_after_the_answer),
        cmocka_unit_test(reports_a_refusal),
        cmocka_unit_test(gives_up_on_a_bad_peer),
        cmocka_unit_test(survives_damaged_talk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
