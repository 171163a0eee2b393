/* Tallies, as a gateway that is killed or stopped leaves them on its disk. */
#include "services/api-gateway/dispatch/tally.h"

#include <fcntl.h>

#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "common/spool/shelf.h"
#include "paddock/internal/v1/trail.methods.h"
#include "tests/unit/scratch.h"
#include "tests/unit/unit.h"

struct desk {
    void *directory;
    int folder;
    pd_arena arena;
    pd_loop *loop; /* is never turned, so nothing is sent and no tally's time is up */
    pd_spool *spool;
    struct tallies *tallies;
    pd_buffer left;
};

static int setup(void **state)
{
    struct desk *desk = *state = pd_new(struct desk);
    assert_int_equal(scratch_setup(&desk->directory), 0);
    desk->folder = open(desk->directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    desk->loop = pd_loop_new();
    desk->spool = pd_spool_new(
        &(pd_spool_settings){desk->loop, NULL, &pd_method_report_audit, 64 * PD_KIB, desk->folder},
        NULL);
    desk->tallies = tallies_new(desk->loop, desk->spool);
    return desk->spool ? 0 : -1;
}

static int teardown(void **state)
{
    pd_autofree struct desk *desk = *state;
    tallies_free(desk->tallies);
    pd_spool_free(desk->spool);
    pd_loop_free(desk->loop);
    pd_close(&desk->folder);
    pd_buffer_done(&desk->left);
    pd_arena_done(&desk->arena);
    return scratch_teardown(&desk->directory);
}

static struct sender *sender_new(struct desk *desk, const char *key_id, const char *peer, int port)
{
    pd_audit_event *event = pd_audit_event_new(PD_AUDIT_KIND(PORT), "visits", 0, &desk->arena);
    event->sandbox_id = "s";
    event->key_id = (char *)key_id;
    event->peer = (char *)peer;
    pd_audit_detail(event, "port", pd_arena_format(&desk->arena, "%d", port), &desk->arena);
    struct sender *sender = pd_arena_new(&desk->arena, struct sender);
    *sender = (struct sender){"t", event};
    return sender;
}

static void add(struct desk *desk, struct sender *sender, size_t sent, size_t received)
{
    pd_error err;
    assert_ok(tallies_add(desk->tallies, sender, sent, received, &err), &err);
}

static void describe_notes(void *user, const char *id, pd_buffer *pieces)
{
    (void)id;
    struct desk *desk = user;
    Paddock__Internal__V1__ReportAuditRequest *report;
    assert_int_equal(pd_message_decode(pd_method_report_audit.request, pieces->data, pieces->length,
                                       &desk->arena, &report, NULL),
                     0);
    for (size_t i = 0; i < report->n_notes; i++) {
        const pd_audit_event *event = report->notes[i]->event;
        assert_true(report->notes[i]->provisional == pd_text_equal(event->outcome, "begun"));
        pd_buffer_printf(&desk->left, "%s %s %s", event->outcome, event->key_id, event->peer);
        for (size_t k = 0; k < event->n_details; k++)
            pd_buffer_printf(&desk->left, " %s=%s", event->details[k]->key,
                             event->details[k]->value);
        pd_buffer_append_text(&desk->left, "\n");
    }
}

/* A line for each note. */
static const char *stop(struct desk *desk)
{
    tallies_end(desk->tallies);
    pd_spool_free(pd_take(desk->spool));
    pd_shelf *heir = pd_shelf_open(desk->folder, NULL);
    assert_int_equal(pd_shelf_inherit(heir, describe_notes, desk, NULL), 0);
    pd_shelf_close(heir);
    return pd_buffer_text(&desk->left);
}

static void one_senders_calls_share_a_tally_that_is_noted_first(void **state)
{
    struct desk *desk = *state;
    struct sender *lasting = sender_new(desk, "k", "a", 80);
    add(desk, sender_new(desk, "idle", "a", 80), 0, 0);
    add(desk, lasting, 1, 0);
    add(desk, sender_new(desk, "k", "a", 80), 10, 5);
    add(desk, lasting, 100, 0);
    add(desk, sender_new(desk, "other", "a", 80), 1, 0);
    tallies_end(desk->tallies);
    add(desk, lasting, 0, 7);
    assert_string_equal(stop(desk), "begun k a port=80\n"
                                    "begun other a port=80\n"
                                    "ok k a port=80 calls=2 sent_bytes=111 received_bytes=5\n"
                                    "ok other a port=80 calls=1 sent_bytes=1\n"
                                    "begun k a port=80\n"
                                    "ok k a port=80 calls=1 received_bytes=7\n");
}

static void any_number_of_strangers_make_one_short_record(void **state)
{
    struct desk *desk = *state;
    for (int i = 0; i < 1000; i++) {
        struct sender *stranger = sender_new(desk, "k", pd_arena_format(&desk->arena, "%d", i), 80);
        stranger->is_stranger = true;
        stranger->request = i ? pd_arena_format(&desk->arena, "/%d", i / 2) : "/\xff";
        add(desk, stranger, 1, 0);
    }
    assert_string_equal(stop(desk),
                        "begun k 0 port=80\nok k 0 port=80 calls=1000 sent_bytes=1000 "
                        "requests=/%FF, /0, /1, /2, /3, /4, /5, /6, ... other_peers=true\n");
}

static void beyond_a_sandboxs_limit_each_key_has_one_tally(void **state)
{
    struct desk *desk = *state;
    for (int port = 1; port <= MAX_TALLIES + 1000; port++)
        add(desk, sender_new(desk, "k", "a", port), 1, 0);
    add(desk, sender_new(desk, "k", "a", 1), 1, 0);
    add(desk, sender_new(desk, "hiding", "b", 1), 9, 0);
    const char *notes = stop(desk);
    assert_contains(notes, "ok k a port=1 calls=2 sent_bytes=2\n");
    assert_contains(notes, "ok k a merged=true calls=1000 sent_bytes=1000\n");
    assert_contains(notes, "ok hiding b merged=true calls=1 sent_bytes=9\n");
    size_t count = 0;
    for (const char *at = notes; *at; at++)
        count += *at == '\n';
    assert_int_equal(count, 2 * (MAX_TALLIES + 2));
}

static void what_cannot_be_noted_is_refused(void **state)
{
    struct desk *desk = *state;
    struct sender *sender = sender_new(desk, "k", "a", 80);
    pd_error err;
    for (int count = 0; tallies_add(desk->tallies, sender, 1, 0, &err) == 0; count++) {
        assert_true(count < 1000);
        tallies_end(desk->tallies);
    }
    assert_string_equal(err.reason, PD_REASON_AUDIT_BACKLOG);
}

#define desk_test(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        desk_test(one_senders_calls_share_a_tally_that_is_noted_first),
        desk_test(any_number_of_strangers_make_one_short_record),
        desk_test(beyond_a_sandboxs_limit_each_key_has_one_tally),
        desk_test(what_cannot_be_noted_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
