/* What a proxy that has been taken over could give its gateway: frames on their link, and a slate.
 * Each entry that reaches the egress log must be within its limits. */
#include <unistd.h>

#include "common/local/link.h"
#include "common/message/time.h"
#include "services/egress-gateway/base/slate.h"
#include "services/egress-gateway/supervisor/log/entry.h"
#include "tests/fuzz/support/messages.h"
#include "tests/fuzz/support/wire.h"

#define NOW_US INT64_C(1800000000000000)
enum { MAX_LOGGED_BYTES = 8192 };

struct scene {
    size_t entries;
    bool closed;
};

static void take_entry(void *user, const Paddock__V1__EgressLogEntry *given)
{
    pd_autoarena pd_arena arena = {0};
    const Paddock__V1__EgressLogEntry *entry = entry_sanitize(given, NOW_US, &arena);
    fuzz_require_sendable(entry);
    require(protobuf_c_message_get_packed_size(&entry->base) <= MAX_LOGGED_BYTES);
    require(!*entry->sandbox_id && entry->verdict && !strchr(entry->path, '?'));
    require(fuzz_is_one_line(entry->host) && fuzz_is_one_line(entry->detail));
    require(pd_timestamp_us(entry->time) <= NOW_US);
    ((struct scene *)user)->entries++;
}

static void on_received(void *user, ProtobufCMessage *message, int *fds, size_t fd_count)
{
    (void)fds;
    require(fd_count == 0 && !((struct scene *)user)->closed);
    take_entry(user, (const Paddock__V1__EgressLogEntry *)message);
}

static void on_closed(void *user, const pd_error *cause)
{
    struct scene *scene = user;
    require(!scene->closed);
    scene->closed = true;
    fuzz_refused(cause);
}

static bool frames(fuzz_bytes input, pd_arena *arena)
{
    (void)arena;
    static const pd_link_handlers handlers = {&paddock__v1__egress_log_entry__descriptor,
                                              on_received, on_closed};
    struct scene scene = {0};
    pd_autoclose int peer = -1;
    pd_link *line = pd_link_new(fuzz_loop(), fuzz_socket(input, &peer), &handlers, &scene, NULL);
    fuzz_settle();
    require(scene.closed);
    pd_link_free(line);
    fuzz_settle();
    return scene.entries > 0;
}

static bool file(fuzz_bytes input, pd_arena *arena)
{
    (void)arena;
    struct scene scene = {0};
    pd_autoclose int fd = fuzz_file(input);
    slate_read(fd, take_entry, &scene);
    return scene.entries > 0;
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    static const fuzz_mode modes[] = {{"link", frames}, {"slate", file}, {0}};
    return fuzz_choose(modes, input, arena);
}

FUZZ_PART("proxy_reports", fuzz_one)
