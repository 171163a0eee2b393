#include <fcntl.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/local/link.h"
#include "common/message/message.h"
#include "google/protobuf/wrappers.pb-c.h"
#include "tests/unit/unit.h"

typedef Google__Protobuf__StringValue text_message;

/* Notes each message as "<first letter><length>", then "+<number>" for each eventfd with it. */
struct end {
    pd_link *link;
    pd_buffer heard;
    size_t count;
    bool frees_on_message;
    int closings;
    pd_error cause;
};

struct pair {
    pd_loop *loop;
    struct end near, far;
    int raw; /* the far socket, until a link takes it */
    size_t fds_before;
};

static void received(void *user, ProtobufCMessage *message, int *fds, size_t fd_count)
{
    struct end *end = user;
    if (end->frees_on_message)
        pd_link_free(pd_take(end->link));
    const char *text = ((text_message *)message)->value;
    pd_buffer_printf(&end->heard, " %.1s%zu", text, strlen(text));
    for (size_t i = 0; i < fd_count; i++) {
        eventfd_t number;
        assert_int_equal(eventfd_read(fds[i], &number), 0);
        assert_int_equal(fcntl(fds[i], F_GETFD), FD_CLOEXEC);
        pd_buffer_printf(&end->heard, "+%d", (int)number);
    }
    end->count++;
}

static void closed(void *user, const pd_error *cause)
{
    struct end *end = user;
    pd_link_free(pd_take(end->link));
    end->closings++;
    end->cause = *cause;
}

static const pd_link_handlers handlers = {&google__protobuf__string_value__descriptor, received,
                                          closed};

static size_t count_fds(void)
{
    pd_autoarena pd_arena arena = {0};
    size_t count = 0;
    assert_non_null(pd_directory_list(AT_FDCWD, "/proc/self/fd", &arena, &count, NULL));
    return count;
}

static int setup(void **state)
{
    struct pair *pair = *state = pd_new(struct pair);
    pair->loop = pd_loop_new();
    pair->fds_before = count_fds();
    int fds[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
    pair->near.link = pd_link_new(pair->loop, fds[0], &handlers, &pair->near, NULL);
    pair->raw = fds[1];
    return 0;
}

/* Whatever a test did, no descriptor may be left. */
static int teardown(void **state)
{
    pd_autofree struct pair *pair = *state;
    pd_link_free(pair->near.link);
    pd_link_free(pair->far.link);
    pd_close(&pair->raw);
    size_t fds_after = count_fds();
    pd_buffer_done(&pair->near.heard);
    pd_buffer_done(&pair->far.heard);
    pd_loop_free(pair->loop);
    return fds_after == pair->fds_before ? 0 : -1;
}

static void link_far_end(struct pair *pair)
{
    pair->far.link = pd_link_new(pair->loop, pd_take_fd(&pair->raw), &handlers, &pair->far, NULL);
}

static pd_fds numbered_fds(size_t count, unsigned first)
{
    pd_fds fds = {.count = count};
    for (size_t i = 0; i < count; i++)
        fds.items[i] = eventfd(first + (unsigned)i, 0);
    return fds;
}

static void say(pd_link *link, char letter, size_t length, size_t fd_count, unsigned first_number)
{
    pd_autofree char *text = memset(pd_alloc(length + 1), letter, length);
    text_message message = GOOGLE__PROTOBUF__STRING_VALUE__INIT;
    message.value = text;
    pd_cleanup(pd_fds_close) pd_fds fds = numbered_fds(fd_count, first_number);
    pd_link_send(link, &message.base, fds.items, fds.count);
}

static void send_raw(const struct pair *pair, const char *bytes, size_t length, size_t fd_count)
{
    pd_cleanup(pd_fds_close) pd_fds fds = numbered_fds(fd_count, 1);
    assert_int_equal(pd_send_with_fds(pair->raw, bytes, length, &fds), length);
}

static void await_closing(struct pair *pair, const char *cause)
{
    assert_int_equal(pair->near.closings, 0);
    while (!pair->near.closings)
        pd_loop_turn(pair->loop);
    assert_contains(pair->near.cause.message, cause);
}

static void messages_of_any_size_keep_their_order_and_their_descriptors(void **state)
{
    struct pair *pair = *state;
    link_far_end(pair);
    static const size_t scales[] = {3, 3, 200, 70000, 300000};
    pd_autobuffer pd_buffer expected = {0};
    uint64_t seed = 1;
    for (unsigned i = 0; i < 200; i++) {
        size_t scale = scales[next_random(&seed) % PD_COUNT(scales)];
        size_t length = i == 100 ? PD_MAX_MESSAGE - 5 : next_random(&seed) % scale;
        size_t fd_count = next_random(&seed) % (PD_LINK_MAX_FDS + 1);
        char letter = (char)('a' + i % 26);
        say(pair->far.link, letter, length, fd_count, 10 * i + 1);
        pd_buffer_printf(&expected, " %.*s%zu", length > 0, &letter, length);
        for (unsigned fd = 1; fd <= fd_count; fd++)
            pd_buffer_printf(&expected, "+%u", 10 * i + fd);
        if (next_random(&seed) % 3 == 0)
            pd_loop_turn(pair->loop);
    }
    while (pair->near.count < 200 && !pair->near.closings)
        pd_loop_turn(pair->loop);
    assert_string_equal(pd_buffer_text(&pair->near.heard), pd_buffer_text(&expected));
}

static void a_frame_may_come_byte_by_byte(void **state)
{
    struct pair *pair = *state;
    static const char frame[] = "\0\0\0\4\2\n\2hi";
    for (size_t i = 0; i < sizeof frame - 1; i++) {
        assert_int_equal(pair->near.count, 0);
        send_raw(pair, frame + i, 1, i == 0 ? 2 : 0);
        pd_loop_turn(pair->loop);
    }
    assert_string_equal(pd_buffer_text(&pair->near.heard), " h2+1+2");
}

static void the_last_words_of_a_peer_that_left_are_heard(void **state)
{
    struct pair *pair = *state;
    link_far_end(pair);
    say(pair->far.link, 'z', 1, 1, 7);
    pd_link_free(pd_take(pair->far.link));
    say(pair->near.link, 'a', 1, 1, 1);
    await_closing(pair, "closed the link");
    assert_string_equal(pd_buffer_text(&pair->near.heard), " z1+7");
}

static void a_handler_may_free_the_link(void **state)
{
    struct pair *pair = *state;
    link_far_end(pair);
    pair->near.frees_on_message = true;
    say(pair->far.link, 'a', 1, 0, 0);
    say(pair->far.link, 'b', 1, 3, 1);
    while (!pair->far.closings)
        pd_loop_turn(pair->loop);
    assert_string_equal(pd_buffer_text(&pair->near.heard), " a1");
    assert_int_equal(pair->near.closings, 0);
}

static void a_peer_that_does_not_read_is_given_up(void **state)
{
    struct pair *pair = *state;
    for (int i = 0; i < 20; i++)
        say(pair->near.link, 'a', PD_MIB, 1, 1);
    await_closing(pair, "16 MiB unread");
}

static void too_large_a_message_is_not_sent(void **state)
{
    struct pair *pair = *state;
    say(pair->near.link, 'a', PD_MAX_MESSAGE, 0, 0);
    await_closing(pair, "too large to send");
}

static void bad_frames_close_the_link(void **state)
{
    (void)state;
    static const struct {
        const char *bytes;
        size_t length, fd_count, repeats;
        const char *cause;
    } cases[] = {
        {"\0\x40\0\1\0", 5, 0, 1, "too large"},
        {"\0\0\0\0\1", 5, 0, 1, "without its descriptors"},
        {"\0\0\0\0\xff", 5, 3, 1, "without its descriptors"},
        {"\0\0\0\0\1", 5, 2, 1, "belong to no message"},
        {"\0", 1, 3, 3, "belong to no message"},
        {"\0\0\0\3\1\n\1\xff", 8, 1, 1, "UTF-8"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        void *pair;
        setup(&pair);
        for (size_t repeat = 0; repeat < cases[i].repeats; repeat++)
            send_raw(pair, cases[i].bytes, cases[i].length, cases[i].fd_count);
        await_closing(pair, cases[i].cause);
        assert_int_equal(teardown(&pair), 0);
    }
}

#define with_pair(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
    /* libuv opens descriptors of its own with the first loop. */
    pd_loop_free(pd_loop_new());
    const struct CMUnitTest tests[] = {
        with_pair(messages_of_any_size_keep_their_order_and_their_descriptors),
        with_pair(a_frame_may_come_byte_by_byte),
        with_pair(the_last_words_of_a_peer_that_left_are_heard),
        with_pair(a_handler_may_free_the_link),
        with_pair(a_peer_that_does_not_read_is_given_up),
        with_pair(too_large_a_message_is_not_sent),
        cmocka_unit_test(bad_frames_close_the_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
