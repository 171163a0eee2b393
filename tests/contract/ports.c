/* Connections to the servers in a guest. */
#include "common/base/clock.h"
#include "common/base/reason.h"
#include "common/message/message.h"
#include "paddock/v1/ports.methods.h"
#include "tests/contract/guest.h"
#include "tests/contract/tests.h"

enum { PORT_ON_IPV4 = 7004, PORT_ON_IPV6 = 7006, CLOSED_PORT = 7000, FILLING_MS = 1000 };

/* Each reads to the end, and then sends all of it back. The rig's Perl has no modules. */
static const char servers[] =
    "perl -e '"
    "for ([2, pack(q(S n C4 x8), 2, 7004, 127, 0, 0, 1)],"
    "     [10, pack(q(S n x19 C x4), 10, 7006, 1)]) {"
    "  my $server;"
    "  socket($server, $$_[0], 1, 0) && bind($server, $$_[1]) && listen($server, 8) or die $!;"
    "  next if fork;"
    "  close STDOUT; close STDERR; undef $/; $SIG{PIPE} = q(IGNORE);"
    "  while (accept(my $peer, $server)) { my $all = <$peer>; print $peer $all; close $peer }"
    "}'";

typedef struct conversation {
    guest *captured; /* if set, in the middle of the answer */
    snapshot taken;
    pd_buffer heard;
    int connects;
    int ends;
} conversation;

static void hear(void *user, const void *message)
{
    conversation *self = user;
    const Paddock__V1__ConnectPortResponse *response = message;
    self->connects += response->event_case == PADDOCK__V1__CONNECT_PORT_RESPONSE__EVENT_CONNECTED;
    self->ends += response->event_case == PADDOCK__V1__CONNECT_PORT_RESPONSE__EVENT_ENDED;
    if (response->event_case != PADDOCK__V1__CONNECT_PORT_RESPONSE__EVENT_DATA)
        return;
    if (self->captured && self->heard.length == 0) {
        /* The harder case is a guest that has filled the stream to the host, and waits. */
        pd_sleep_ms(FILLING_MS);
        self->taken = guest_capture(self->captured, &(capture_options){0});
    }
    pd_buffer_append(&self->heard, response->data.data, response->data.len);
}

static int converse(guest *one, uint32_t port, ProtobufCBinaryData said, conversation *self,
                    pd_error *err)
{
    Paddock__V1__ConnectPortRequest request = PADDOCK__V1__CONNECT_PORT_REQUEST__INIT;
    request.server_case = PADDOCK__V1__CONNECT_PORT_REQUEST__SERVER_PORT;
    request.port = port;
    request.data = said;
    session_call call = {&pd_method_connect_port, &request.base, .received = hear, .user = self};
    return session_perform(one->agent, &call, err);
}

static void assert_echoes(guest *one, uint32_t port, size_t size, conversation *self)
{
    uint8_t *said = pd_arena_alloc(&the_host.arena, size);
    pd_random_bytes(said, size);
    pd_error err;
    assert_ok(converse(one, port, (ProtobufCBinaryData){size, said}, self, &err), &err);
    assert_int_equal(self->connects, 1);
    assert_int_equal(self->ends, 1);
    assert_int_equal(self->heard.length, size);
    assert_true(memcmp(self->heard.data, said, size) == 0);
    pd_buffer_done(&self->heard);
}

void test_reaches_its_ports(void **state)
{
    (void)state;
    guest *one = guest_restore(&the_snapshot);
    guest_shell(one, servers);
    assert_echoes(one, PORT_ON_IPV6, 100, &(conversation){0});

    /* More than the channel lets the guest send unread, so the capture cuts it in two. */
    conversation cut = {.captured = one};
    assert_echoes(one, PORT_ON_IPV4, PD_MIB + 17, &cut);
    assert_echoes(guest_restore(&cut.taken), PORT_ON_IPV4, 100, &(conversation){0});

    pd_error err;
    assert_int_equal(converse(one, CLOSED_PORT, pd_bytes_of("x"), &(conversation){0}, &err), -1);
    assert_string_equal(err.reason, PD_REASON_PORT_NOT_OPEN);
}
