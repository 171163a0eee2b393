/* A chunk is a page or a node of a tree, and is named by a keyed hash of its contents. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PAGE_BYTES = 4096, NAME_BYTES = 16, FANOUT = 32 };

/* In a name's last byte. Every name has the second, so that none is all zeros. */
enum { NAME_SHARED = 1, NAME_PRESENT = 2 };

/* All zeros stand for a page of zeros, or a subtree of them, which is not stored. */
struct name {
    uint8_t bytes[NAME_BYTES];
};

struct node {
    struct name children[FANOUT];
};

bool page_is_blank(const uint8_t page[PAGE_BYTES]);

bool name_is_zero(const struct name *name);
/* Whether it is under the key of the bases. */
bool name_is_shared(const struct name *name);
bool name_equal(const struct name *a, const struct name *b);

struct name_text {
    char text[2 * NAME_BYTES + 1];
};

struct name_text name_to_text(const struct name *name);

/* A zeroed set is empty and ready. It never holds the zero name. */
struct name_set {
    struct name *slots;
    size_t capacity;
    size_t count;
};

bool name_set_has(const struct name_set *set, const struct name *name);
/* Returns whether it was new. */
bool name_set_add(struct name_set *set, const struct name *name);
/* Leaves it empty and ready. */
void name_set_done(struct name_set *set);

/* A number that is spread evenly. Nobody without the key can steer it. */
uint64_t name_hash(const struct name *name);
