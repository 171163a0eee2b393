/* A journal is a JetStream stream: messages that NATS numbers and keeps. Readers hold their own
 * position, so the server keeps nothing for them and a slow one costs nothing.
 *
 * These calls block, for a few seconds at most. They fail with PD_UNAVAILABLE. */
#pragma once

#include <stdint.h>

#include "common/base/arena.h"
#include "common/bus/bus.h"

/* Within this time, a second message with the same id is dropped. */
#define PD_JOURNAL_DEDUPLICATION_MS (10 * 60 * 1000)

typedef struct pd_journal {
    const char *name;
    const char *subjects; /* what it keeps: "a.b.>" */
    /* Once a message can be read, an empty one goes to the matching subject here: "a.c.>". */
    const char *notices;
    int64_t max_age_ms;
    int64_t max_bytes;
} pd_journal;

/* Makes the journal unless it exists. One that exists keeps its settings, which an operator may
 * have changed. */
int pd_journal_ensure(pd_bus *bus, const pd_journal *journal, pd_error *err);

typedef struct pd_journal_message {
    const char *subject;
    const char *id;
    const void *data;
    size_t length;
} pd_journal_message;

/* Returns once all are stored, now or by an earlier call with their ids. After a failure some may
 * be, but none before an earlier one with the same subject. */
int pd_journal_append(pd_bus *bus, const pd_journal_message *messages, size_t count, pd_error *err);

/* The messages that are kept have the numbers after `dropped`, up to and including `last`. */
typedef struct pd_journal_range {
    uint64_t dropped;
    uint64_t last;
} pd_journal_range;

int pd_journal_get_range(pd_bus *bus, const pd_journal *journal, pd_journal_range *range,
                         pd_error *err);

typedef struct pd_journal_entry {
    uint64_t number; /* 0 if there is no such message yet */
    const char *subject;
    const void *data;
    size_t length;
} pd_journal_entry;

/* Reads the first message after the number `after` whose subject matches `filter`, into `arena`. */
int pd_journal_read(pd_bus *bus, const pd_journal *journal, const char *filter, uint64_t after,
                    pd_journal_entry *entry, pd_arena *arena, pd_error *err);
