#include "services/template-builder/steps/bench.h"

#include <string.h>

#include "common/base/text.h"
#include "services/template-builder/context/unpack.h"

#define MAX_TAIL (4 * PD_KIB)

static void close_slot(struct bench *bench, struct bench_slot *slot)
{
    if (slot->guest)
        bench->host->close_sandbox(bench->host->user, slot->guest);
    *slot = (struct bench_slot){0};
}

void bench_done(struct bench *bench)
{
    for (size_t i = 0; i < PD_COUNT(bench->slots); i++)
        close_slot(bench, &bench->slots[i]);
    tree_free(bench->context);
    pd_buffer_done(&bench->tail);
}

struct guest *bench_sandbox(struct bench *bench, const char *disk_id, pd_error *err)
{
    struct bench_slot *slots = bench->slots;
    if (pd_text_equal(slots[0].disk_id, disk_id))
        return slots[0].guest;
    struct bench_slot other = slots[1];
    bool is_changing = other.guest && !other.disk_id;
    if (!is_changing) {
        slots[1] = slots[0];
        slots[0] = other;
    }
    if (pd_text_equal(other.disk_id, disk_id))
        return other.guest;
    close_slot(bench, &slots[0]);
    slots[0].guest = bench->host->open_sandbox(bench->host->user, disk_id, err);
    slots[0].disk_id = slots[0].guest ? disk_id : NULL;
    return slots[0].guest;
}

const tree *bench_context(struct bench *bench, const char *upload, pd_error *err)
{
    const struct walk_host *host = bench->host;
    if (bench->context && strcmp(bench->upload, upload) == 0)
        return bench->context;
    tree_free(pd_take(bench->context));
    pd_autoclose int fd = host->open_upload(host->user, upload, err);
    if (fd < 0)
        return NULL;
    bench->upload = upload;
    bench->context =
        unpack_descriptor(&(struct unpacking){host->scratch, host->interrupted}, fd, err);
    if (!bench->context)
        pd_error_prefix(err, "the context");
    return bench->context;
}

void bench_output(void *user, const void *data, size_t length)
{
    struct bench *bench = user;
    if (length == 0)
        return;
    bench->host->output(bench->host->user, data, length);
    pd_buffer_append(&bench->tail, data, length);
    if (bench->tail.length > MAX_TAIL)
        pd_buffer_consume(&bench->tail, bench->tail.length - MAX_TAIL);
}

char *bench_tail(struct bench *bench)
{
    char *text = pd_arena_copy(bench->arena, pd_buffer_text(&bench->tail), bench->tail.length);
    for (size_t i = 0; i < bench->tail.length; i++)
        if (!text[i])
            text[i] = '?';
    pd_utf8_repair(text);
    return text;
}

int bench_change_disk(struct bench *bench, struct scope *scope, struct key *key,
                      bench_action *action, void *user, pd_error *err)
{
    const struct walk_host *host = bench->host;
    const char *name = key_end(key, bench->arena);
    const char *after = NULL;
    int found =
        scope->skips_cache ? 0 : host->find_cached(host->user, name, bench->arena, &after, err);
    if (found < 0)
        return -1;
    if (!found) {
        host->report(host->user, scope->step, STEP_BEGUN);
        struct guest *guest = bench_sandbox(bench, scope->disk.id, err);
        if (!guest)
            return -1;
        /* From here on it no longer has the disk that it started with. */
        bench->slots[0].disk_id = NULL;
        if (action(guest, user, err) < 0 ||
            host->save_sandbox(host->user, guest, name, bench->arena, &after, err) < 0)
            return -1;
        bench->slots[bench->slots[0].guest == guest ? 0 : 1].disk_id = after;
        pd_buffer_truncate(&bench->tail, 0);
    }
    scope->disk.id = after;
    host->report(host->user, scope->step, found ? STEP_CACHED : STEP_RAN);
    return 0;
}
