/* A file in which a proxy keeps the entries that its gateway does not have yet, and notes traffic
 * before any of it leaves. It is mapped, so a note costs no system call, and outlasts the death of
 * either process. The gateway reads it once the proxy is gone. */
#pragma once

#include "common/base/arena.h"
#include "paddock/v1/network.pb-c.h"

typedef struct slate slate;

/* 0 is no note. */
typedef uint32_t slate_note;

/* The proxy's side. Each of these accepts a NULL slate, which keeps nothing. */

slate *slate_map(int fd, pd_error *err);
void slate_free(slate *self);

/* `entry` must pass pd_message_check. It gives no note if the slate is full. */
slate_note slate_write(slate *self, const Paddock__V1__EgressLogEntry *entry);
void slate_erase(slate *self, slate_note note);

/* Returns the id for a message with the notes' entries. They are erased once that is taken. */
uint64_t slate_hand_over(slate *self, const slate_note *notes, size_t count);

/* The gateway's side. It trusts nothing in the file. */

/* Gives an empty file its size. */
int slate_prepare(int fd, pd_error *err);
void slate_mark_taken(int fd, uint64_t message_id);

typedef void slate_reader(void *user, const Paddock__V1__EgressLogEntry *entry);

/* Gives each entry that is neither erased nor taken. */
void slate_read(int fd, slate_reader *take, void *user);
