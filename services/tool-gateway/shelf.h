/* Things that are costly to make, kept by name and shared by threads. One thread makes a thing
 * while the others that want it wait, and they share its failure too. */
#pragma once

#include <stdint.h>

#include "common/base/memory.h"

typedef struct shelf shelf;

/* A thing stays until all who have taken it have given it back. */
typedef struct shelved {
    void *thing;
} shelved;

typedef void *shelf_maker(void *user, pd_error *err);

/* Beyond `capacity`, those that have lain unused for longest go. `free_thing` runs on any thread,
 * outside the shelf's lock. */
shelf *shelf_new(size_t capacity, void (*free_thing)(void *thing));
/* After all have been given back. */
void shelf_free(shelf *self);
PD_DEFINE_CLEANUP(shelf, shelf_free)

/* NULL if `make` fails. */
shelved *shelf_take(shelf *self, const char *name, shelf_maker *make, void *user, pd_error *err);
void shelf_give_back(shelved *taken);
PD_DEFINE_CLEANUP(shelved, shelf_give_back)

/* Nobody gets it from now on. The caller still gives it back. */
void shelf_discard(shelved *taken);

/* Frees those that have lain unused since `time_ms`, on pd_monotonic_ms. */
void shelf_sweep(shelf *self, int64_t time_ms);
