/* The worker's side of egress.sock, with the test as the gateway. A VM's sockets are one end of a
 * socket pair, so the other end tells when every copy has been closed. */
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/local/link.h"
#include "paddock/internal/v1/proxy.pb-c.h"
#include "services/host-worker/launch/layout.h"
#include "services/host-worker/launch/protocol.h"
#include "services/host-worker/worker/egress/handover.h"
#include "tests/unit/scratch.h"

static struct scene {
    const char *folder;
    pd_loop *loop;
    handover *subject;
    int listener;
    pd_link *gateway;
    pd_buffer heard;
    unsigned changes;
    _Atomic int refusals; /* how many more times the old sockets are still open */
} scene;

static egress_sockets *sockets_new(int *witness)
{
    int ends[2];
    pd_assert(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    egress_sockets *sockets = pd_new(egress_sockets);
    *sockets = (egress_sockets){{ends[0], dup(ends[0]), dup(ends[0])}};
    if (witness)
        *witness = ends[1];
    else
        close(ends[1]);
    return sockets;
}

static bool is_closed(int witness)
{
    return poll(&(struct pollfd){witness, POLLIN}, 1, 0) == 1;
}

static egress_sockets *reopen(void *user, const char *vm_id, pd_error *err)
{
    (void)user;
    if (!pd_text_equal(vm_id, "gone") && scene.refusals-- <= 0)
        return sockets_new(NULL);
    pd_error_set(err, PD_ABORTED, "", "still open");
    return NULL;
}

static void count_change(void *user)
{
    (void)user;
    scene.changes++;
}

static void received(void *user, ProtobufCMessage *message, int *fds, size_t fd_count)
{
    (void)user;
    (void)fds;
    const Paddock__Internal__V1__WorkerToGateway *order = (const void *)message;
    if (order->kind_case == PADDOCK__INTERNAL__V1__WORKER_TO_GATEWAY__KIND_ATTACH)
        pd_buffer_printf(&scene.heard, "+%s.%u/%zu ", order->attach->sandbox_id,
                         order->attach->generation, fd_count);
    else
        pd_buffer_printf(&scene.heard, "-%s.%u ", order->detach->sandbox_id,
                         order->detach->generation);
}

static void closed(void *user, const pd_error *cause)
{
    (void)user;
    (void)cause;
}

static void start_worker(void)
{
    scene.subject =
        handover_new(scene.loop, &(handover_options){scene.folder, reopen, count_change}, NULL);
    assert_non_null(scene.subject);
    handover_start(scene.subject);
}

static void mark(void *flag)
{
    *(bool *)flag = true;
}

static void run_posts(void)
{
    bool reached = false;
    pd_loop_post(scene.loop, mark, &reached);
    while (!reached)
        pd_loop_turn(scene.loop);
}

static void stop_worker(void)
{
    handover_stop(scene.subject);
    run_posts();
    handover_free(scene.subject);
    pd_link_free(pd_take(scene.gateway));
}

/* It has generation 1 of each sandbox in `held`, which NULL ends. */
static void start_gateway(const char *const *held)
{
    static const pd_link_handlers handlers = {&paddock__internal__v1__worker_to_gateway__descriptor,
                                              received, closed};
    bool called = false;
    pd_watch *caller = pd_watch_new(scene.loop, scene.listener, mark, &called, NULL);
    pd_watch_want(caller, true, false);
    while (!called)
        pd_loop_turn(scene.loop);
    pd_watch_free(caller);
    scene.gateway =
        pd_link_new(scene.loop, accept(scene.listener, NULL, NULL), &handlers, NULL, NULL);

    Paddock__Internal__V1__WorkerToGateway__Attach entries[4], *list[4];
    Paddock__Internal__V1__GatewayToWorker hello = PADDOCK__INTERNAL__V1__GATEWAY_TO_WORKER__INIT;
    hello.address = "gateway.test:1";
    hello.attached = list;
    for (size_t i = 0; held[i]; hello.n_attached = ++i) {
        paddock__internal__v1__worker_to_gateway__attach__init(list[i] = &entries[i]);
        entries[i].sandbox_id = (char *)held[i];
        entries[i].generation = 1;
    }
    pd_link_send(scene.gateway, &hello.base, NULL, 0);
    while (!handover_is_connected(scene.subject))
        pd_loop_turn(scene.loop);
}

static void expect(const char *orders)
{
    while (scene.heard.length < strlen(orders))
        pd_loop_turn(scene.loop);
    assert_string_equal(pd_buffer_text(&scene.heard), orders);
    pd_buffer_done(&scene.heard);
}

static int set_up(void **state)
{
    assert_int_equal(scratch_setup(state), 0);
    scene = (struct scene){*state, pd_loop_new(), .listener = socket(AF_UNIX, SOCK_STREAM, 0)};
    pd_autoclose int folder = open(scene.folder, O_PATH);
    struct sockaddr_un address = socket_address_at(folder, HOST_EGRESS_SOCKET);
    start_worker();
    return bind(scene.listener, (struct sockaddr *)&address, sizeof address) |
           listen(scene.listener, 1);
}

static int tear_down(void **state)
{
    stop_worker();
    pd_loop_free(scene.loop);
    close(scene.listener);
    return scratch_teardown(state);
}

static void sandboxes_come_and_go_and_no_copy_stays(void **state)
{
    (void)state;
    start_gateway((const char *[]){NULL});
    pd_autoclose int witness = -1;
    handover_add(scene.subject, "a", 1, "vm", sockets_new(&witness));
    expect("+a.1/3 ");
    assert_true(is_closed(witness));

    handover_add(scene.subject, "a", 2, "vm", sockets_new(NULL));
    handover_remove(scene.subject, "a", 1);
    handover_remove(scene.subject, "never", 1);
    handover_add(scene.subject, "b", 1, "vm", NULL);
    expect("-a.1 +a.2/3 +b.1/3 ");
    handover_remove(scene.subject, "a", 2);
    expect("-a.2 ");
}

static void a_new_gateway_gets_new_sockets(void **state)
{
    (void)state;
    pd_autoclose int witness = -1;
    handover_add(scene.subject, "a", 1, "vm", sockets_new(&witness));
    run_posts();
    assert_true(is_closed(witness));
    start_gateway((const char *[]){NULL});
    expect("+a.1/3 ");

    pd_link_free(pd_take(scene.gateway));
    while (handover_is_connected(scene.subject))
        pd_loop_turn(scene.loop);
    scene.refusals = 3;
    start_gateway((const char *[]){NULL});
    expect("+a.1/3 ");
    assert_int_equal(scene.refusals, -1);
    assert_int_equal(scene.changes, 3);
}

static void a_new_worker_keeps_what_is_right(void **state)
{
    (void)state;
    assert_string_equal(handover_address(scene.subject), "");
    start_gateway((const char *[]){NULL});
    stop_worker();
    start_worker();
    assert_string_equal(handover_address(scene.subject), "gateway.test:1");

    handover_add(scene.subject, "dead", 1, "gone", NULL);
    handover_add(scene.subject, "kept", 1, "vm", NULL);
    handover_add(scene.subject, "resumed", 2, "vm", NULL);
    start_gateway((const char *[]){"deleted", "kept", "resumed", NULL});
    handover_remove(scene.subject, "dead", 1);
    expect("-deleted.1 -resumed.1 +resumed.2/3 ");
    handover_remove(scene.subject, "kept", 1);
    expect("-kept.1 ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(sandboxes_come_and_go_and_no_copy_stays, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_new_gateway_gets_new_sockets, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_new_worker_keeps_what_is_right, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
