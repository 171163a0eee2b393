/* Lists of text in an arena. */
#pragma once

#include "common/base/arena.h"

/* A zeroed list is empty and ready. */
struct words {
    char **items;
    size_t count;
};

/* Both borrow the text. */
void words_add(struct words *words, const char *word, pd_arena *arena);
void words_add_all(struct words *words, char *const *items, size_t count, pd_arena *arena);

/* The length of the word that `text` starts with. It ends at white space that is neither quoted nor
 * escaped, or with the text. */
size_t word_length(const char *text, char escape);

/* Cuts `text` into such words, which keep their quotes and escapes. */
struct words words_split(const char *text, char escape, pd_arena *arena);

const char *skip_blanks(const char *text);

/* For lists of NAME=value. The value of `name`, or NULL. */
const char *words_get(const struct words *settings, const char *name);
void words_set(struct words *settings, const char *name, const char *value, pd_arena *arena);

/* Room for one more item in an array of `count`, which has only ever grown by this call. */
void *array_extend(void *items, size_t count, size_t size, pd_arena *arena);
