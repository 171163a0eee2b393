/* Where a guest's packets go. The suite holds the sockets itself, so none leaves the VM's network.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>

#include "paddock/internal/v1/guest.methods.h"
#include "tests/contract/guest.h"
#include "tests/contract/tests.h"

#define FAR_ADDRESS "203.0.113.9"
#define FAR_PORT 8443
#define FAR_TCP "/dev/tcp/" FAR_ADDRESS "/8443"
#define FAR_UDP "/dev/udp/" FAR_ADDRESS "/8443"

static void await_input(int fd)
{
    assert_int_equal(poll(&(struct pollfd){fd, POLLIN}, 1, SESSION_PATIENCE_MS), 1);
}

static void assert_is_far(const struct sockaddr_in *address)
{
    assert_string_equal(inet_ntoa(address->sin_addr), FAR_ADDRESS);
    assert_int_equal(ntohs(address->sin_port), FAR_PORT);
}

static int accept_diverted(const egress_sockets *sockets)
{
    await_input(sockets->fds[EGRESS_LISTENER]);
    int peer = accept4(sockets->fds[EGRESS_LISTENER], NULL, NULL, SOCK_CLOEXEC);
    struct sockaddr_in wanted = {0};
    assert_int_equal(getsockname(peer, (struct sockaddr *)&wanted, &(socklen_t){sizeof wanted}), 0);
    assert_is_far(&wanted);
    return peer;
}

static void assert_receives(int fd, const char *expected)
{
    char text[64] = "";
    await_input(fd);
    assert_true(recv(fd, text, sizeof text - 1, 0) > 0);
    assert_string_equal(text, expected);
}

/* Takes one datagram of `size` bytes, and answers it with "pong\n" in the far end's name. */
static void answer_datagram(const egress_sockets *sockets, ssize_t size)
{
    struct sockaddr_in sender, wanted;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof wanted)];
    struct msghdr message = {&sender, sizeof sender, .msg_control = control,
                             .msg_controllen = sizeof control};
    await_input(sockets->fds[EGRESS_DATAGRAMS]);
    assert_int_equal(recvmsg(sockets->fds[EGRESS_DATAGRAMS], &message, MSG_TRUNC), size);
    assert_int_equal(message.msg_controllen, sizeof control);
    memcpy(&wanted, CMSG_DATA((struct cmsghdr *)control), sizeof wanted);
    assert_is_far(&wanted);

    struct __attribute__((packed)) {
        struct iphdr ip;
        struct udphdr udp;
        char text[5];
    } packet = {{.ihl = 5,
                 .version = 4,
                 .ttl = 64,
                 .protocol = IPPROTO_UDP,
                 .saddr = wanted.sin_addr.s_addr,
                 .daddr = sender.sin_addr.s_addr},
                {.source = wanted.sin_port,
                 .dest = sender.sin_port,
                 .len = htons(sizeof packet.udp + sizeof packet.text)},
                "pong\n"};
    assert_int_equal(sendto(sockets->fds[EGRESS_REPLIES], &packet, sizeof packet, 0,
                            (struct sockaddr *)&sender, sizeof sender),
                     sizeof packet);
}

/* More often than the kernel would answer by default. */
static void assert_all_is_refused(guest *one)
{
    const char *output =
        guest_shell(one, "! echo >" FAR_TCP "; for _ in {1..10}; do exec 3<>" FAR_UDP
                         "; echo >&3; read -t 60 -u 3 || echo \"=$?\"; done");
    assert_contains(output, "Connection refused");
    assert_contains(output, "No route to host");
    assert_null(strstr(output, "=142")); /* a timeout */
}

static void assert_all_is_diverted(guest *one, const egress_sockets *sockets)
{
    /* The datagram needs several fragments. */
    guest_shell(one, "echo hello >" FAR_TCP "; cd /dev/shm; rm -f answer; mkfifo answer; "
                     "exec 3<>" FAR_UDP "; printf -v text %03000d 0; echo -n $text >&3; "
                     "head -1 <&3 >answer &");
    pd_autoclose int peer = accept_diverted(sockets);
    assert_receives(peer, "hello\n");
    answer_datagram(sockets, 3000);
    assert_string_equal(guest_shell(one, "read -r word </dev/shm/answer; echo $word"), "pong\n");
}

void test_traffic_is_diverted_or_refused(void **state)
{
    (void)state;
    guest *one = guest_restore(&the_snapshot);
    assert_all_is_refused(one);
    pd_auto(egress_sockets) egress_sockets *sockets = guest_open_egress(one);
    assert_all_is_diverted(one, sockets);
}

void test_egress_has_one_holder_at_a_time(void **state)
{
    (void)state;
    guest *one = guest_restore(&the_snapshot);
    guest *neighbour = guest_restore(&the_snapshot);
    pd_auto(egress_sockets) egress_sockets *sockets = guest_open_egress(one);
    assert_all_is_refused(neighbour);
    guest_destroy(neighbour);
    guest_shell(one, "exec 3<>" FAR_TCP "; cat <&3 &");
    pd_autoclose int lingering = accept_diverted(sockets);

    host_end_helper(SIGTERM);
    host_start_helper(NULL);
    guests_hand_over(&one, 1);
    guest_connect(one);
    pd_error err;
    assert_null(egress_sockets_open(the_host.rt, vm_id(one->machine), &err));
    assert_int_equal(err.code, PD_ABORTED);
    egress_sockets_close(pd_take(sockets));
    assert_all_is_refused(one);
    sockets = guest_open_egress(one);
    assert_all_is_diverted(one, sockets);

    assert_null(egress_sockets_open(the_host.rt, "nosuchvm", &err));
    assert_int_equal(err.code, PD_UNAVAILABLE);
}

void test_only_tcp_and_udp_are_diverted(void **state)
{
    (void)state;
    guest *one = guest_restore(&the_snapshot);
    guest_need(one, "ip ping");
    pd_auto(egress_sockets) egress_sockets *sockets = guest_open_egress(one);
    assert_contains(guest_shell(one, "! ping -nc 1 " FAR_ADDRESS), "Packet filtered");
    assert_contains(guest_shell(one, "! ping -nc 1 " MACHINE_TAP_ADDRESS), "Packet filtered");
    const char *ipv6_addresses = read_text(text_of("/proc/%d/net/if_inet6", vm_pid(one->machine)));
    assert_null(strstr(ipv6_addresses, MACHINE_TAP));

    /* What comes from another address would be read first. */
    guest_shell(one, "ip address add 203.0.113.77/32 dev eth0; "
                     "ip route add " FAR_ADDRESS " via " MACHINE_TAP_ADDRESS " src 203.0.113.77; "
                     "echo forged >" FAR_UDP "; ip route del " FAR_ADDRESS "; echo own >" FAR_UDP);
    assert_receives(sockets->fds[EGRESS_DATAGRAMS], "own\n");
}

static int socket_beside(const guest *one, int type)
{
    become_root();
    pd_autoclose int home = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    pd_autoclose int there =
        open(text_of("/proc/%d/ns/net", vm_pid(one->machine)), O_RDONLY | O_CLOEXEC);
    assert_int_equal(setns(there, CLONE_NEWNET), 0);
    int fd = socket(AF_INET, type | SOCK_CLOEXEC, 0);
    assert_int_equal(setns(home, CLONE_NEWNET), 0);
    become_worker();
    return fd;
}

void test_a_visitor_is_diverted_too(void **state)
{
    (void)state;
    guest *one = guest_restore(&the_snapshot);
    struct sockaddr_in far = {AF_INET, htons(FAR_PORT), {inet_addr(FAR_ADDRESS)}};
    pd_autoclose int stream = socket_beside(one, SOCK_STREAM);
    assert_int_equal(connect(stream, (struct sockaddr *)&far, sizeof far), -1);
    assert_int_equal(errno, ECONNREFUSED);

    pd_auto(egress_sockets) egress_sockets *sockets = guest_open_egress(one);
    assert_int_equal(connect(stream, (struct sockaddr *)&far, sizeof far), 0);
    pd_autoclose int peer = accept_diverted(sockets);
    dprintf(stream, "there");
    assert_receives(peer, "there");
    dprintf(peer, "back");
    assert_receives(stream, "back");

    pd_autoclose int datagrams = socket_beside(one, SOCK_DGRAM);
    assert_int_equal(sendto(datagrams, "ping", 4, 0, (struct sockaddr *)&far, sizeof far), 4);
    answer_datagram(sockets, 4);
    assert_receives(datagrams, "pong\n");
}

void test_restored_connections_fail_fast(void **state)
{
    (void)state;
    guest *one = guest_restore(&the_snapshot);
    guest_need(one, "python3");
    pd_auto(egress_sockets) egress_sockets *sockets = guest_open_egress(one);
    guest_shell(one, "cd /dev/shm; mkfifo ready result; python3 -Su - >result 2>&1 <<'END' &\n"
                     "from socket import *\n"
                     "far = [create_connection((prefix + '" FAR_ADDRESS "', 8443), 120)\n"
                     "       for prefix in ('', '::ffff:')]\n"
                     "server = create_server(('" MACHINE_GUEST_ADDRESS "', 0))\n"
                     "near = create_connection(server.getsockname())\n"
                     "open('ready', 'w').close()\n"
                     "for each in far:\n"
                     "    try: each.recv(1)\n"
                     "    except OSError as error: print(type(error).__name__)\n"
                     "near.send(b'kept')\n"
                     "print(server.accept()[0].recv(9))\n"
                     "END\n"
                     "cat result >seen & cat ready");
    snapshot taken = guest_capture(one, &(capture_options){0});
    guest *clone = guest_restore(&taken);
    Paddock__Internal__V1__ActivateRequest request = PADDOCK__INTERNAL__V1__ACTIVATE_REQUEST__INIT;
    request.reset_connections = true;
    pd_error err;
    assert_ok(
        session_perform(clone->agent, &(session_call){&pd_method_activate, &request.base}, &err),
        &err);
    assert_string_equal(
        guest_shell(
            clone,
            "until grep -q \"kept\\|Trace\" /dev/shm/seen; do sleep 0.1; done; cat /dev/shm/seen"),
        "ConnectionAbortedError\nConnectionAbortedError\nb'kept'\n");
    assert_ok(runtime_remove_snapshot(the_host.rt, taken.id, &err), &err);
}
