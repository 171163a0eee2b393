#include "services/api-gateway/dispatch/tally.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/map.h"
#include "common/base/random.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "services/api-gateway/dispatch/note.h"

enum { MAX_REQUESTS = 8, MAX_REQUEST = 200 };

struct tallies {
    pd_loop *loop;
    pd_spool *spool;
    pd_map sandboxes; /* by id, each a pd_map of its tallies by name */
    pd_list all;
    uint64_t serial;
};

struct tally {
    pd_list link;
    struct tallies *owner;
    pd_arena arena;
    const char *name;
    uint64_t serial;
    pd_timer *timer;

    const char *tenant_id;
    pd_audit_event *event;
    char deed_id[PD_ID_SIZE];
    uint64_t call_count, sent_bytes, received_bytes;
    const char *requests[MAX_REQUESTS + 1]; /* the last is "..." */
    size_t request_count;
    bool has_other_peers;
};

struct tallies *tallies_new(pd_loop *loop, pd_spool *spool)
{
    struct tallies *tallies = pd_new(struct tallies);
    *tallies = (struct tallies){loop, spool};
    pd_list_init(&tallies->all);
    return tallies;
}

static void tell_number(struct tally *tally, const char *name, uint64_t number)
{
    if (number)
        pd_audit_detail(tally->event, name, pd_arena_format(&tally->arena, "%" PRIu64, number),
                        &tally->arena);
}

static void tell_sums(struct tally *tally)
{
    tell_number(tally, "calls", tally->call_count);
    tell_number(tally, "sent_bytes", tally->sent_bytes);
    tell_number(tally, "received_bytes", tally->received_bytes);
    pd_autobuffer pd_buffer requests = {0};
    for (size_t i = 0; i < tally->request_count; i++)
        pd_buffer_printf(&requests, "%s%s", i ? ", " : "", tally->requests[i]);
    pd_audit_detail(tally->event, "requests", pd_buffer_text(&requests), &tally->arena);
    if (tally->has_other_peers)
        pd_audit_detail(tally->event, "other_peers", "true", &tally->arena);
}

static void note(const struct tally *tally, const char *outcome, bool provisional)
{
    tally->event->outcome = (char *)outcome;
    note_add(tally->owner->spool, tally->tenant_id,
             (struct note){tally->tenant_id, tally->event, tally->deed_id, provisional});
}

static void end(void *user)
{
    struct tally *tally = user;
    tell_sums(tally);
    note(tally, "ok", false);
    pd_map *sandboxes = &tally->owner->sandboxes;
    pd_map *open = pd_map_get(sandboxes, tally->event->sandbox_id);
    pd_map_remove(open, tally->name);
    if (open->count == 0)
        free(pd_map_remove(sandboxes, tally->event->sandbox_id));
    pd_list_remove(&tally->link);
    pd_timer_free(tally->timer);
    pd_arena_done(&tally->arena);
    free(tally);
}

void tallies_end(struct tallies *tallies)
{
    PD_LIST_EACH (node, &tallies->all)
        end(PD_CONTAINER(node, struct tally, link));
}

void tallies_free(struct tallies *tallies)
{
    pd_assert(pd_list_empty(&tallies->all));
    free(tallies);
}

/* The lengths keep any target's name from passing for another's. */
static char *name_of(const struct sender *sender, bool is_merged)
{
    const pd_audit_event *event = sender->event;
    pd_autobuffer pd_buffer name = {0};
    pd_buffer_printf(&name, "%s %s", event->action, event->key_id);
    if (!is_merged)
        pd_buffer_printf(&name, "\n%s", sender->is_stranger ? "" : event->peer);
    for (size_t i = 0; !is_merged && i < event->n_details; i++)
        pd_buffer_printf(&name, "\n%s %zu %s", event->details[i]->key,
                         strlen(event->details[i]->value), event->details[i]->value);
    return pd_strdup(pd_buffer_text(&name));
}

static pd_audit_event *event_of(const struct sender *sender, bool is_merged, pd_arena *arena)
{
    pd_audit_event bare = *sender->event;
    bare.n_details = 0;
    pd_audit_event *event = pd_message_copy(arena, &bare.base);
    event->time = pd_timestamp_new(arena, pd_wall_us());
    if (is_merged)
        pd_audit_detail(event, "merged", "true", arena);
    else
        pd_message_put_all(&event->base, "details", PD_STRING_MAP(sender->event, details), arena);
    return event;
}

static struct tally *begin(struct tallies *tallies, const struct sender *sender, const char *name,
                           bool is_merged)
{
    struct tally *tally = pd_new(struct tally);
    *tally = (struct tally){.owner = tallies, .serial = ++tallies->serial};
    tally->name = pd_arena_strdup(&tally->arena, name);
    tally->tenant_id = pd_arena_strdup(&tally->arena, sender->tenant_id);
    tally->event = event_of(sender, is_merged, &tally->arena);
    pd_random_id(tally->deed_id);
    note(tally, "begun", true);

    pd_map *open = pd_map_get(&tallies->sandboxes, tally->event->sandbox_id);
    if (!open)
        pd_map_put(&tallies->sandboxes, tally->event->sandbox_id, open = pd_new(pd_map));
    pd_map_put(open, name, tally);
    pd_list_append(&tallies->all, &tally->link);
    tally->timer = pd_timer_new(tallies->loop, end, tally);
    pd_timer_start(tally->timer, sender->is_stranger ? STRANGERS_TALLY_MS : TALLY_MS);
    return tally;
}

static struct tally *find_or_begin(struct tallies *tallies, const struct sender *sender,
                                   pd_error *err)
{
    const pd_map *open = pd_map_get(&tallies->sandboxes, sender->event->sandbox_id);
    pd_autofree char *own_name = name_of(sender, false);
    struct tally *tally = open ? pd_map_get(open, own_name) : NULL;
    bool is_merged = !tally && open && open->count >= MAX_TALLIES;
    pd_autofree char *merged_name = is_merged ? name_of(sender, true) : NULL;
    if (is_merged)
        tally = pd_map_get(open, merged_name);
    if (tally || note_check_room(tallies->spool, sender->tenant_id, sender->event, err) < 0)
        return tally;
    return begin(tallies, sender, is_merged ? merged_name : own_name, is_merged);
}

static void add_request(struct tally *tally, const char *request)
{
    pd_autoarena pd_arena scratch = {0};
    const char *text = pd_audit_text(request, strlen(request), MAX_REQUEST, &scratch);
    for (size_t i = 0; i < tally->request_count; i++)
        if (pd_text_equal(tally->requests[i], text))
            return;
    if (tally->request_count < MAX_REQUESTS)
        tally->requests[tally->request_count++] = pd_arena_strdup(&tally->arena, text);
    else if (tally->request_count == MAX_REQUESTS)
        tally->requests[tally->request_count++] = "...";
}

int tallies_add(struct tallies *tallies, struct sender *sender, size_t sent_bytes,
                size_t received_bytes, pd_error *err)
{
    if (sent_bytes + received_bytes == 0)
        return 0;
    struct tally *tally = find_or_begin(tallies, sender, err);
    if (!tally)
        return -1;
    tally->sent_bytes += sent_bytes;
    tally->received_bytes += received_bytes;
    if (sender->last_serial == tally->serial)
        return 0;
    sender->last_serial = tally->serial;
    tally->call_count++;
    tally->has_other_peers |= !pd_text_equal(sender->event->peer, tally->event->peer);
    if (sender->request)
        add_request(tally, sender->request);
    return 0;
}
