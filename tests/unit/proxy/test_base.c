/* The parts of base/ that need no network, and the lockdown. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "common/upstream/proxy.h"
#include "services/egress-gateway/base/cache.h"
#include "services/egress-gateway/base/logbook.h"
#include "services/egress-gateway/base/meters.h"
#include "services/egress-gateway/base/name_servers.h"
#include "services/egress-gateway/proxy/lockdown.h"
#include "tests/unit/unit.h"

typedef Paddock__V1__EgressLogEntry log_entry;

struct desk {
    pd_loop *loop;
    uplink *gateway;
    sandbox owner;
    pd_arena arena;
    log_entry *entries[1000];
    size_t count;
};

static void keep_entries(void *user, const Paddock__Internal__V1__ProxyToGateway *message)
{
    struct desk *desk = user;
    for (size_t i = 0; i < message->log->n_entries; i++) {
        assert_true(desk->count < PD_COUNT(desk->entries));
        desk->entries[desk->count++] =
            pd_message_copy(&desk->arena, &message->log->entries[i]->base);
    }
}

static int set_desk(void **state)
{
    struct desk *desk = *state = pd_new(struct desk);
    desk->loop = pd_loop_new();
    desk->gateway = uplink_new(desk->loop, keep_entries, desk);
    desk->owner.logbook = logbook_new(desk->loop, "one", desk->gateway, NULL);
    return 0;
}

static int clear_desk(void **state)
{
    struct desk *desk = *state;
    logbook_free(desk->owner.logbook);
    uplink_free(desk->gateway);
    pd_loop_free(desk->loop);
    pd_arena_done(&desk->arena);
    free(desk);
    return 0;
}

static void note(struct desk *desk, const char *host, const char *path, int64_t time_us)
{
    log_entry entry = PADDOCK__V1__EGRESS_LOG_ENTRY__INIT;
    entry.host = (char *)host;
    entry.path = (char *)path;
    entry.time = pd_timestamp_new(&desk->arena, time_us);
    entry.sent_bytes = 10;
    sandbox_log(&desk->owner, &entry);
}

static void alike_entries_share_one_with_the_earliest_time(void **state)
{
    struct desk *desk = *state;
    note(desk, "a.test", "/", 900);
    note(desk, "b.test", "/", 800);
    note(desk, "a.test", "/", 700);
    while (desk->count == 0)
        pd_loop_turn(desk->loop);
    assert_int_equal(desk->count, 2);
    assert_string_equal(desk->entries[0]->sandbox_id, "one");
    assert_int_equal(desk->entries[0]->count, 2);
    assert_int_equal(desk->entries[0]->sent_bytes, 20);
    assert_int_equal(pd_timestamp_us(desk->entries[0]->time), 700);
}

static void hostile_text_is_tamed(void **state)
{
    struct desk *desk = *state;
    note(desk, "a\r\n\x1b[2J\xff\xc2\x9b\xc3\xa9",
         pd_arena_format(&desk->arena, "%255s\xc3\xa9", ""), 1);
    logbook_flush(desk->owner.logbook);
    assert_string_equal(desk->entries[0]->host, "a???[2J???\xc3\xa9");
    assert_int_equal(strlen(desk->entries[0]->path), 256);
    assert_true(pd_utf8_valid(desk->entries[0]->path, 256));
}

static void a_flood_loses_paths_first_and_is_counted_in_full(void **state)
{
    struct desk *desk = *state;
    for (int i = 0; i < 1000; i++)
        note(desk, "a.test", pd_arena_format(&desk->arena, "/%d", i), 1);
    for (int i = 0; i < 1000; i++)
        note(desk, pd_arena_format(&desk->arena, "%d.test", i), "/", 1);
    logbook_flush(desk->owner.logbook);
    assert_int_equal(desk->count,
                     LOGBOOK_WHOLE_ENTRIES + LOGBOOK_BRIEF_ENTRIES + LOGBOOK_BARE_ENTRIES + 1);
    assert_string_equal(desk->entries[LOGBOOK_WHOLE_ENTRIES]->path, "");
    assert_contains(desk->entries[desk->count - 1]->detail, "801 entries were dropped");
    uint64_t total = 0;
    for (size_t i = 0; i < desk->count; i++)
        total += desk->entries[i]->count;
    assert_int_equal(total, 2000);
}

static void a_flood_hides_neither_where_a_request_went_nor_its_secrets(void **state)
{
    struct desk *desk = *state;
    log_entry entry = PADDOCK__V1__EGRESS_LOG_ENTRY__INIT;
    for (int i = 0; i < 3000; i++) {
        entry.protocol =
            i % 3 ? PADDOCK__V1__PROTOCOL__PROTOCOL_HTTP : PADDOCK__V1__PROTOCOL__PROTOCOL_DNS;
        entry.verdict = i % 3 == 1 ? PADDOCK__V1__VERDICT__VERDICT_DENIED
                                   : PADDOCK__V1__VERDICT__VERDICT_ALLOWED;
        entry.method = pd_arena_format(&desk->arena, "M%d", i);
        entry.host = i % 3 == 2 ? "a.test" : entry.method;
        sandbox_log(&desk->owner, &entry);
    }
    entry.host = "b.test";
    entry.secrets = (char *[]){"TOKEN"};
    entry.n_secrets = 1;
    sandbox_log(&desk->owner, &entry);
    logbook_flush(desk->owner.logbook);
    const log_entry *last = desk->entries[desk->count - 1];
    assert_string_equal(last->host, "b.test");
    assert_string_equal(last->secrets[0], "TOKEN");
}

static void those_who_share_an_allowance_get_its_rate_in_equal_parts(void **state)
{
    (void)state;
    allowance account = {0};
    int64_t free_at_ms[3] = {0};
    uint64_t got[3] = {0};
    for (int64_t now_ms = 0; now_ms < 100000; now_ms++) {
        for (size_t i = 0; i < PD_COUNT(got); i++) {
            if (free_at_ms[i] > now_ms)
                continue;
            got[i] += 50;
            free_at_ms[i] = now_ms + allowance_spend(&account, 1000, 50, now_ms * 1000);
        }
    }
    /* A hundred seconds, and the burst. */
    for (size_t i = 0; i < PD_COUNT(got); i++)
        assert_in_range(got[i], 101000 / 3 - 100, 101000 / 3 + 100);
    assert_int_equal(allowance_spend(&account, 1000, 1000, INT64_C(1000000000)), 0);
    assert_int_equal(allowance_spend(&account, 1000, 100, INT64_C(1000000000)), 101);
}

static void the_least_used_entry_makes_room(void **state)
{
    (void)state;
    cache kept;
    cache_init(&kept, 2, free);
    cache_put(&kept, "a", pd_strdup("old"));
    cache_put(&kept, "a", pd_strdup("new"));
    cache_put(&kept, "b", pd_strdup("b"));
    cache_get(&kept, "a");
    cache_put(&kept, "c", pd_strdup("c"));
    assert_null(cache_get(&kept, "b"));
    assert_string_equal(cache_get(&kept, "a"), "new");
    cache_clear(&kept);
}

static void name_servers_come_from_settings_or_an_untidy_file(void **state)
{
    (void)state;
    name_servers found;
    pd_error err;
    const char *file = "\xef\xbb\xbfnameserver 203.0.113.1\r\n\r\n# nameserver 203.0.113.9\n"
                       "search corp.test\nnameserver fe80::1%eth0\n\tNameServer\t2001:db8::53 ;x";
    assert_ok(name_servers_parse(NULL, 0, file, &found, &err), &err);
    assert_int_equal(found.count, 2);
    assert_int_equal(found.nodes[0].next->family, AF_INET6);
    assert_ok(name_servers_parse((char *[]){"203.0.113.2:5353"}, 1, file, &found, &err), &err);
    assert_int_equal(found.count, 1);
    assert_int_equal(found.nodes[0].udp_port, 5353);
    assert_int_equal(name_servers_parse((char *[]){"dns.test"}, 1, "", &found, &err), -1);
    assert_contains(err.message, "write it as 192.0.2.53");
}

static void an_upstream_proxy_has_credentials_and_exceptions(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    pd_upstream_proxy proxy;
    pd_error err;
    char *exceptions[] = {"Corp.test", ".lab.test", "203.0.113.0/28"};
    assert_ok(pd_upstream_proxy_parse("HTTP://me:p%40ss@Proxy.test:3128/", exceptions, 3, &arena,
                                      &proxy, &err),
              &err);
    assert_string_equal(proxy.host, "proxy.test");
    assert_string_equal(proxy.credentials, "bWU6cEBzcw==");
    assert_false(pd_upstream_proxy_carries(&proxy, "corp.test", 0));
    assert_false(pd_upstream_proxy_carries(&proxy, "x.corp.test", 0));
    assert_false(pd_upstream_proxy_carries(&proxy, NULL, 0xcb007105));
    assert_true(pd_upstream_proxy_carries(&proxy, "lab.test", 0xcb007115));
    assert_true(pd_upstream_proxy_carries(&proxy, "notcorp.test", 0));

    const char *bad[] = {"https://me:made-up@p.test", "http://me:made-up@p.test/x", "p.test:3128"};
    for (size_t i = 0; i < PD_COUNT(bad); i++) {
        assert_int_equal(pd_upstream_proxy_parse(bad[i], NULL, 0, &arena, &proxy, &err), -1);
        assert_null(strstr(err.message, "made-up"));
    }
}

static bool is_refused(long result)
{
    return result < 0 && errno == EPERM;
}

/* In a child. Returns the number of the first promise that is broken, or 0. */
static int try_lockdown(void)
{
    if (lockdown(NULL) < 0)
        return 1;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const bool kept[] = {
        fd >= 0,
        is_refused(listen(fd, 1)),
        is_refused(open("/dev/null", O_RDONLY | O_CLOEXEC)),
        is_refused(socket(AF_UNIX, SOCK_STREAM, 0)),
        is_refused(socket(AF_INET, SOCK_RAW, IPPROTO_RAW)),
        is_refused(kill(getpid(), 0)),
        mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED,
    };
    for (size_t i = 0; i < PD_COUNT(kept); i++)
        if (!kept[i])
            return 2 + (int)i;
    return 0;
}

static void a_locked_process_has_sockets_and_little_else(void **state)
{
    (void)state;
    pid_t child = fork();
    if (child == 0)
        _exit(try_lockdown());
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(alike_entries_share_one_with_the_earliest_time, set_desk,
                                        clear_desk),
        cmocka_unit_test_setup_teardown(hostile_text_is_tamed, set_desk, clear_desk),
        cmocka_unit_test_setup_teardown(a_flood_hides_neither_where_a_request_went_nor_its_secrets,
                                        set_desk, clear_desk),
        cmocka_unit_test_setup_teardown(a_flood_loses_paths_first_and_is_counted_in_full, set_desk,
                                        clear_desk),
        cmocka_unit_test(those_who_share_an_allowance_get_its_rate_in_equal_parts),
        cmocka_unit_test(the_least_used_entry_makes_room),
        cmocka_unit_test(name_servers_come_from_settings_or_an_untidy_file),
        cmocka_unit_test(an_upstream_proxy_has_credentials_and_exceptions),
        cmocka_unit_test(a_locked_process_has_sockets_and_little_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
