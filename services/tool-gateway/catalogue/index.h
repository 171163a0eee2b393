/* A search index over numbered documents, ranked by BM25. It is pure, and never changes once it is
 * sealed.
 *
 * A search scores a bounded number of documents, however many match: those that have the most of
 * the query's words in their titles, or anywhere, and for each word those in which it weighs
 * most. */
#pragma once

#include <stdint.h>

#include "common/base/memory.h"

#define MAX_QUERY_WORDS 16
#define MAX_HITS 50

/* One bit for each document. */
typedef uint64_t bitset;
#define BITSET_WORDS(count) ((count) / 64 + 1)

static inline bool bitset_has(const bitset *set, size_t number)
{
    return set[number / 64] >> number % 64 & 1;
}

static inline void bitset_add(bitset *set, size_t number)
{
    set[number / 64] |= UINT64_C(1) << number % 64;
}

typedef struct word_index word_index;

word_index *index_new(void);
void index_free(word_index *index);
PD_DEFINE_CLEANUP(word_index, index_free)

/* Documents are numbered from 0. Words of the title count for more than those of the text. */
void index_add(word_index *index, const char *title, const char *text);
void index_seal(word_index *index);

struct hits {
    uint32_t numbers[MAX_HITS]; /* the best first */
    size_t count;
    size_t matching; /* how many have one of the words */
    size_t scored;
};

/* Finds up to `limit` of the `visible` documents. The others have no part in the result, not even
 * in its order. */
struct hits index_search(const word_index *index, const bitset *visible, const char *query,
                         size_t limit);
