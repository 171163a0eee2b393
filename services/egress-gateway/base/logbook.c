#include "services/egress-gateway/base/logbook.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "common/policy/secret_name.h"

enum { BRIEF_ROOM = LOGBOOK_WHOLE_ENTRIES + LOGBOOK_BRIEF_ENTRIES };
enum { BARE_ROOM = BRIEF_ROOM + LOGBOOK_BARE_ENTRIES };
/* One counts those that are dropped. */
enum { MAX_ENTRIES = BARE_ROOM + 1 };
enum { GATHER_MS = 1000, ENTRIES_PER_MESSAGE = 200 };
enum { MAX_HOST = 253, MAX_WORD = 32, MAX_PATH = 256, MAX_RULE = 200, MAX_DETAIL = 700 };

typedef Paddock__V1__EgressLogEntry log_entry;

struct logbook {
    const char *sandbox_id;
    uplink *gateway;
    pd_timer *due;
    pd_arena arena;
    slate *slate;
    pd_map by_likeness; /* to places in `entries` */
    log_entry **entries;
    slate_note *notes; /* one for each of those */
    size_t count;
    log_entry *loss; /* the one of those that counts what was dropped, or NULL */
};

static void flush(void *user)
{
    logbook_flush(user);
}

logbook *logbook_new(pd_loop *loop, const char *sandbox_id, uplink *gateway, slate *notes)
{
    logbook *book = pd_new(logbook);
    *book = (logbook){.sandbox_id = sandbox_id, .gateway = gateway, .slate = notes};
    book->due = pd_timer_new(loop, flush, book);
    return book;
}

void logbook_free(logbook *book)
{
    if (!book)
        return;
    logbook_flush(book);
    pd_timer_free(book->due);
    free(book);
}

static log_entry **append(logbook *book, const log_entry *entry, int64_t time_us)
{
    log_entry *kept = pd_message_copy(&book->arena, &entry->base);
    kept->sandbox_id = (char *)book->sandbox_id;
    kept->time = pd_timestamp_new(&book->arena, time_us);
    kept->end_time = pd_timestamp_new(&book->arena, pd_wall_us());
    if (book->count == 0) {
        book->entries = pd_arena_array(&book->arena, MAX_ENTRIES, sizeof(log_entry *));
        book->notes = pd_arena_array(&book->arena, MAX_ENTRIES, sizeof(slate_note));
        pd_timer_start(book->due, GATHER_MS);
    }
    book->entries[book->count] = kept;
    return &book->entries[book->count++];
}

static void merge(logbook *book, log_entry *sum, const log_entry *entry, int64_t time_us)
{
    int64_t now_us = pd_wall_us();
    sum->end_time->seconds = now_us / 1000000;
    sum->end_time->nanos = (int32_t)(now_us % 1000000 * 1000);
    sum->count += entry->count;
    sum->sent_bytes += entry->sent_bytes;
    sum->received_bytes += entry->received_bytes;
    if (time_us < pd_timestamp_us(sum->time))
        sum->time = pd_timestamp_new(&book->arena, time_us);
}

/* The old note goes last, so that no moment has neither. */
static void rewrite(logbook *book, const log_entry *entry, slate_note *note)
{
    slate_note old = *note;
    *note = slate_write(book->slate, entry);
    slate_erase(book->slate, old);
}

static void explain_loss(logbook *book, log_entry *notice)
{
    notice->detail = pd_arena_format(
        &book->arena, "%llu entries were dropped: the sandbox made more than %d kinds in a second",
        (unsigned long long)notice->count, BRIEF_ROOM);
}

void logbook_flush(logbook *book)
{
    if (book->loss)
        explain_loss(book, pd_take(book->loss));
    for (size_t at = 0; at < book->count; at += ENTRIES_PER_MESSAGE) {
        Paddock__Internal__V1__ProxyToGateway__Log log =
            PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__LOG__INIT;
        log.entries = book->entries + at;
        log.n_entries = PD_MIN(book->count - at, (size_t)ENTRIES_PER_MESSAGE);
        Paddock__Internal__V1__ProxyToGateway message =
            PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__INIT;
        message.kind_case = PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__KIND_LOG;
        message.log = &log;
        message.id = slate_hand_over(book->slate, book->notes + at, log.n_entries);
        uplink_tell(book->gateway, &message);
    }
    pd_timer_stop(book->due);
    pd_map_done(&book->by_likeness, NULL);
    pd_arena_done(&book->arena);
    book->count = 0;
}

/* UTF-8 of at most `limit` bytes, with nothing that a terminal would act on. */
static char *tame(pd_arena *arena, const char *text, size_t limit)
{
    char *copy = pd_arena_copy(arena, text ? text : "", text ? strnlen(text, limit) : 0);
    for (unsigned char *at = (unsigned char *)copy; *at; at++)
        if (*at < 0x20 || *at == 0x7f || (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0))
            *at = '?';
    pd_utf8_repair(copy);
    return copy;
}

static log_entry tame_entry(pd_arena *arena, const log_entry *entry)
{
    log_entry tamed = *entry;
    tamed.time = NULL;
    tamed.sandbox_id = "";
    tamed.host = tame(arena, entry->host, MAX_HOST);
    tamed.address = tame(arena, entry->address, MAX_WORD);
    tamed.method = tame(arena, entry->method, MAX_WORD);
    tamed.path = tame(arena, entry->path, MAX_PATH);
    tamed.rule = tame(arena, entry->rule, MAX_RULE);
    tamed.detail = tame(arena, entry->detail, MAX_DETAIL);
    tamed.n_secrets = PD_MIN(entry->n_secrets, (size_t)PD_MAX_POLICY_SECRETS);
    tamed.secrets = pd_arena_array(arena, tamed.n_secrets, sizeof(char *));
    for (size_t i = 0; i < tamed.n_secrets; i++)
        tamed.secrets[i] = tame(arena, entry->secrets[i], PD_MAX_SECRET_NAME);
    tamed.count = PD_MAX(entry->count, 1);
    return tamed;
}

/* Equal for tamed entries that differ only in time, count and bytes. */
static const char *likeness(const log_entry *entry, pd_buffer *key)
{
    const char *texts[] = {entry->host, entry->path,   entry->address,    entry->method,
                           entry->rule, entry->detail, entry->approval_id};
    const uint32_t numbers[] = {entry->protocol, entry->port, entry->status, entry->verdict};
    for (size_t i = 0; i < PD_COUNT(texts) + entry->n_secrets; i++) {
        pd_buffer_append_text(key,
                              i < PD_COUNT(texts) ? texts[i] : entry->secrets[i - PD_COUNT(texts)]);
        pd_buffer_append(key, "\n", 1);
    }
    pd_hex_encode((char *)pd_buffer_reserve(key, 2 * sizeof numbers + 1), numbers, sizeof numbers);
    pd_buffer_commit(key, 2 * sizeof numbers);
    return pd_buffer_text(key);
}

/* Returns NULL if it is like no other, and the book already has `room` entries. */
static log_entry *record(logbook *book, const log_entry *entry, int64_t time_us, size_t room)
{
    pd_autobuffer pd_buffer buffer = {0};
    const char *key = likeness(entry, &buffer);
    log_entry **place = pd_map_get(&book->by_likeness, key);
    if (!place && book->count >= room)
        return NULL;
    if (place)
        merge(book, *place, entry, time_us);
    else
        pd_map_put(&book->by_likeness, key, place = append(book, entry, time_us));
    rewrite(book, *place, &book->notes[place - book->entries]);
    return *place;
}

static bool may_have_left(const log_entry *entry)
{
    return entry->verdict != PADDOCK__V1__VERDICT__VERDICT_DENIED &&
           entry->protocol != PADDOCK__V1__PROTOCOL__PROTOCOL_DNS;
}

static int64_t time_of(const log_entry *entry)
{
    return entry->time ? pd_timestamp_us(entry->time) : pd_wall_us();
}

void sandbox_log(sandbox *owner, const Paddock__V1__EgressLogEntry *entry)
{
    logbook *book = owner->logbook;
    pd_autoarena pd_arena arena = {0};
    log_entry tamed = tame_entry(&arena, entry);
    int64_t time_us = time_of(entry);
    if (record(book, &tamed, time_us, LOGBOOK_WHOLE_ENTRIES))
        return;
    tamed.path = "";
    if (record(book, &tamed, time_us, BRIEF_ROOM))
        return;
    tamed.method = tamed.address = tamed.detail = "";
    tamed.status = 0;
    if (may_have_left(&tamed) && record(book, &tamed, time_us, BARE_ROOM))
        return;
    log_entry dropped = PADDOCK__V1__EGRESS_LOG_ENTRY__INIT;
    dropped.detail = "entries were dropped";
    dropped.count = tamed.count;
    dropped.sent_bytes = tamed.sent_bytes;
    dropped.received_bytes = tamed.received_bytes;
    book->loss = record(book, &dropped, time_us, MAX_ENTRIES);
}

void sandbox_note(sandbox *owner, const Paddock__V1__EgressLogEntry *entry, slate_note *note)
{
    pd_autoarena pd_arena arena = {0};
    log_entry tamed = tame_entry(&arena, entry);
    tamed.time = pd_timestamp_new(&arena, time_of(entry));
    tamed.sandbox_id = (char *)owner->logbook->sandbox_id;
    tamed.verdict = PADDOCK__V1__VERDICT__VERDICT_UNKNOWN;
    rewrite(owner->logbook, &tamed, note);
}

void sandbox_drop_note(sandbox *owner, slate_note *note)
{
    slate_erase(owner->logbook->slate, *note);
    *note = 0;
}
