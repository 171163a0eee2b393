/* The driver against a VMM that misbehaves. tests/contract runs it against the real one. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "services/host-worker/launch/firecracker.h"
#include "services/host-worker/runtime/driver.h"
#include "services/host-worker/runtime/firecracker/api.h"
#include "tests/unit/unit.h"

enum { PATIENT_MS = 60 * 1000, IMPATIENT_MS = 50 };

#define ACCEPTED "HTTP/1.1 204 \r\nServer: Firecracker API\r\nConnection: keep-alive\r\n\r\n"

typedef struct fake_vmm {
    char folder[32];
    vmm_link link;
    int listener;
    pthread_t thread;
    const char *answer; /* to every request; NULL hangs up instead */
    pd_buffer heard;
} fake_vmm;

static int set_up(void **state)
{
    fake_vmm *vmm = *state = pd_new(fake_vmm);
    *vmm = (fake_vmm){.folder = "/tmp/paddock-test-XXXXXX", .listener = -1};
    assert_non_null(mkdtemp(vmm->folder));
    vmm->link = (vmm_link){
        .folder = open(vmm->folder, O_PATH | O_CLOEXEC),
        .exit_fd = -1,
        .deadline_ms = pd_monotonic_ms() + PATIENT_MS,
        .shape = {.vcpus = 3, .memory_mib = 640},
        .disk_rate = {.bytes = UINT64_C(5) << 30, .operations = 700},
    };
    return mkdirat(vmm->link.folder, VM_VMM_DIR, 0700);
}

static int tear_down(void **state)
{
    pd_autofree fake_vmm *vmm = *state;
    pd_close(&vmm->link.folder);
    pd_close(&vmm->link.exit_fd);
    pd_buffer_done(&vmm->heard);
    return pd_tree_remove(AT_FDCWD, vmm->folder, NULL);
}

/* The driver sends each request in one piece. */
static void *serve(void *argument)
{
    enum { MAX_REQUEST = 4096 };
    fake_vmm *vmm = argument;
    pd_autoclose int peer = accept4(vmm->listener, NULL, NULL, SOCK_CLOEXEC);
    ssize_t count;
    while ((count = read(peer, pd_buffer_reserve(&vmm->heard, MAX_REQUEST), MAX_REQUEST)) > 0) {
        pd_buffer_commit(&vmm->heard, (size_t)count);
        if (!vmm->answer || send(peer, vmm->answer, strlen(vmm->answer), MSG_NOSIGNAL) < 0)
            break;
    }
    return NULL;
}

static void start(fake_vmm *vmm, const char *socket_name, const char *answer)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    pd_text_format(address.sun_path, sizeof address.sun_path, "%s/%s", vmm->folder, socket_name);
    unlink(address.sun_path);
    vmm->answer = answer;
    vmm->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_true(vmm->listener >= 0);
    assert_int_equal(bind(vmm->listener, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(listen(vmm->listener, 1), 0);
    assert_int_equal(pthread_create(&vmm->thread, NULL, serve, vmm), 0);
}

/* Returns all that the driver sent. */
static const char *finish(fake_vmm *vmm)
{
    shutdown(vmm->listener, SHUT_RDWR);
    pthread_join(vmm->thread, NULL);
    pd_close(&vmm->listener);
    return pd_buffer_text(&vmm->heard);
}

static pd_error failed_boot(fake_vmm *vmm, const char *answer)
{
    pd_error err = {0};
    start(vmm, JAIL_API_SOCKET, answer);
    int result = firecracker_driver.boot(&vmm->link, &err);
    finish(vmm);
    assert_int_equal(result, -1);
    return err;
}

static pd_error refused_boot(fake_vmm *vmm, const char *body)
{
    pd_autofree char *answer =
        pd_format("HTTP/1.1 400 \r\nContent-Length: %zu\r\n\r\n%s", strlen(body), body);
    return failed_boot(vmm, answer);
}

static pd_error failed_connect(fake_vmm *vmm, const char *answer)
{
    pd_error err = {0};
    int fd = -1;
    start(vmm, JAIL_VSOCK_SOCKET, answer);
    int result = firecracker_driver.connect(&vmm->link, &fd, &err);
    pd_close(&fd);
    finish(vmm);
    assert_int_equal(result, -1);
    return err;
}

static void assert_rate_limited(const char *heard)
{
    assert_contains(heard, "\"bandwidth\":{\"size\":5368709120,\"refill_time\":1000}");
    assert_contains(heard, "\"ops\":{\"size\":700,\"refill_time\":1000}");
}

static void boot_asks_for_the_shape_the_limits_and_flushes(void **state)
{
    fake_vmm *vmm = *state;
    pd_error err;
    start(vmm, JAIL_API_SOCKET, ACCEPTED);
    assert_ok(firecracker_driver.boot(&vmm->link, &err), &err);
    const char *heard = finish(vmm);
    assert_contains(heard, "\"vcpu_count\":3,\"mem_size_mib\":640");
    assert_contains(heard, "\"cache_type\":\"Writeback\"");
    assert_rate_limited(heard);
    assert_null(strstr(heard, "/cpu-config"));
}

static void boot_masks_what_the_baseline_lacks(void **state)
{
    fake_vmm *vmm = *state;
    pd_error err;
    vmm->link.cpu = CPU_V2;
    start(vmm, JAIL_API_SOCKET, ACCEPTED);
    assert_ok(firecracker_driver.boot(&vmm->link, &err), &err);
    const char *heard = finish(vmm);
    assert_contains(heard, "PUT /cpu-config");
    assert_contains(heard,
                    "{\"leaf\":\"0x1\",\"subleaf\":\"0x0\",\"flags\":0,\"modifiers\":[{"
                    "\"register\":\"ecx\",\"bitmap\":\"0bx000x0xxx0xxx00000x000x0000000xx\"");
    assert_contains(heard, "{\"leaf\":\"0x7\",\"subleaf\":\"0x0\",\"flags\":1,");
}

static void restore_tracks_pages_and_applies_the_present_limits(void **state)
{
    fake_vmm *vmm = *state;
    pd_error err;
    start(vmm, JAIL_API_SOCKET, ACCEPTED);
    assert_ok(firecracker_driver.restore(&vmm->link, -1, &err), &err);
    const char *heard = finish(vmm);
    assert_rate_limited(heard);
    assert_contains(heard, "\"track_dirty_pages\":true");
}

static void a_refusal_is_quoted_without_control_characters(void **state)
{
    pd_error err = refused_boot(*state, "{\"fault_message\": \"no\\u001b[2J\\nroom\"}");
    assert_int_equal(err.code, PD_INTERNAL);
    assert_string_equal(err.message, "Firecracker failed at PUT /machine-config: no?[2J?room");
}

static void a_refusal_without_words_gives_its_status(void **state)
{
    static const char *const bodies[] = {"", "{", "[]", "{\"fault_message\": 7}"};
    for (size_t i = 0; i < PD_COUNT(bodies); i++) {
        pd_error err = refused_boot(*state, bodies[i]);
        assert_contains(err.message, "status 400");
    }
}

static void garbage_is_refused(void **state)
{
    pd_error err = failed_boot(*state, "\x7f not an answer\r\n\r\n");
    assert_contains(err.message, "not HTTP");
}

static void an_answer_that_is_too_long_is_refused(void **state)
{
    pd_autofree char *body = pd_format("%*s", (int)FIRECRACKER_MAX_ANSWER, "");
    assert_int_equal(refused_boot(*state, body).code, PD_RESOURCE_EXHAUSTED);
}

static void hanging_up_is_unavailable(void **state)
{
    assert_int_equal(failed_boot(*state, NULL).code, PD_UNAVAILABLE);
    assert_int_equal(failed_connect(*state, NULL).code, PD_UNAVAILABLE);
}

static void half_an_answer_ends_at_the_deadline(void **state)
{
    fake_vmm *vmm = *state;
    vmm->link.deadline_ms = pd_monotonic_ms() + IMPATIENT_MS;
    assert_int_equal(failed_boot(vmm, "HTTP/1.1 204 \r\n").code, PD_DEADLINE_EXCEEDED);
    vmm->link.deadline_ms = pd_monotonic_ms() + IMPATIENT_MS;
    assert_int_equal(failed_connect(vmm, "OK 1").code, PD_UNAVAILABLE);
}

static void waiting_for_the_socket_ends_with_the_vmm(void **state)
{
    fake_vmm *vmm = *state;
    pd_error err;
    vmm->link.exit_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    assert_int_equal(firecracker_driver.boot(&vmm->link, &err), -1);
    assert_int_equal(err.code, PD_UNAVAILABLE);
}

static void connect_leaves_the_guests_first_bytes_unread(void **state)
{
    fake_vmm *vmm = *state;
    pd_error err;
    int fd = -1;
    start(vmm, JAIL_VSOCK_SOCKET, "OK 1073741824\nhello");
    assert_ok(firecracker_driver.connect(&vmm->link, &fd, &err), &err);
    pd_autobuffer pd_buffer rest = {0};
    assert_ok(link_receive(&vmm->link, fd, &rest, PD_KIB, &err), &err);
    pd_close(&fd);
    assert_string_equal(finish(vmm), "CONNECT 1024\n");
    assert_string_equal(pd_buffer_text(&rest), "hello");
}

static void connect_refuses_any_other_greeting(void **state)
{
    static const char *const greetings[] = {"\n", "NO 1\n", "OK 111111111111111111111111111111111"};
    for (size_t i = 0; i < PD_COUNT(greetings); i++)
        assert_int_equal(failed_connect(*state, greetings[i]).code, PD_INTERNAL);
}

#define with_vmm(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_vmm(boot_asks_for_the_shape_the_limits_and_flushes),
        with_vmm(boot_masks_what_the_baseline_lacks),
        with_vmm(restore_tracks_pages_and_applies_the_present_limits),
        with_vmm(a_refusal_is_quoted_without_control_characters),
        with_vmm(a_refusal_without_words_gives_its_status),
        with_vmm(garbage_is_refused),
        with_vmm(an_answer_that_is_too_long_is_refused),
        with_vmm(hanging_up_is_unavailable),
        with_vmm(half_an_answer_ends_at_the_deadline),
        with_vmm(waiting_for_the_socket_ends_with_the_vmm),
        with_vmm(connect_leaves_the_guests_first_bytes_unread),
        with_vmm(connect_refuses_any_other_greeting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
