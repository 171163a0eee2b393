#include "services/tool-gateway/catalogue/index.h"

#include <math.h>
#include <stdlib.h>

#include "common/base/buffer.h"
#include "common/base/map.h"
#include "services/tool-gateway/catalogue/words.h"

enum {
    TITLE_WEIGHT = 3,
    MAX_DOCUMENT_WORDS = 200, /* different ones; later ones are left out */
    DENSE_ONE_IN = 64,        /* a word that is commoner than this keeps a bitset */
    BY_MOST_WORDS = 96,       /* candidates, for each of the places */
};

/* BM25's. The usual length is fixed, so that hidden documents cannot shift the scores of others. */
#define SATURATION 1.2f
#define LENGTH_EFFECT 0.75f
#define USUAL_LENGTH 40.0f

/* A document in a word's list, or a word in a document's. */
struct posting {
    uint32_t number;
    float weight;
};

enum place { IN_TITLE, ANYWHERE, PLACES };

struct occurrences {
    pd_buffer postings; /* once sealed, the weightiest first */
    bitset *documents;  /* NULL unless they are dense */
};

struct word {
    uint32_t number;
    struct occurrences in[PLACES];
};

struct word_index {
    pd_map words;
    size_t count;
    pd_buffer contents; /* every document's postings, in turn */
    pd_buffer starts;   /* of size_t: where each one's begin, and where the last one's end */
};

static struct posting *postings_in(const pd_buffer *buffer, size_t *count)
{
    *count = buffer->length / sizeof(struct posting);
    return (struct posting *)buffer->data;
}

word_index *index_new(void)
{
    word_index *index = pd_new(word_index);
    pd_buffer_append(&index->starts, &(size_t){0}, sizeof(size_t));
    return index;
}

static void free_word(void *value)
{
    struct word *word = value;
    for (enum place place = 0; place < PLACES; place++) {
        pd_buffer_done(&word->in[place].postings);
        free(word->in[place].documents);
    }
    free(word);
}

void index_free(word_index *index)
{
    pd_map_done(&index->words, free_word);
    pd_buffer_done(&index->contents);
    pd_buffer_done(&index->starts);
    free(index);
}

struct draft {
    struct word *words[MAX_DOCUMENT_WORDS];
    float frequencies[MAX_DOCUMENT_WORDS];
    size_t count;
    float length;
};

static void count_words(word_index *index, struct draft *draft, const char *text, float weight)
{
    char spelling[MAX_WORD + 1];
    while (draft->count < MAX_DOCUMENT_WORDS && (text = next_word(text, spelling))) {
        struct word *word = pd_map_get(&index->words, spelling);
        if (!word) {
            word = pd_new(struct word);
            word->number = (uint32_t)index->words.count;
            pd_map_put(&index->words, spelling, word);
        }
        size_t at = 0;
        while (at < draft->count && draft->words[at] != word)
            at++;
        draft->count += at == draft->count;
        draft->words[at] = word;
        draft->frequencies[at] += weight;
        draft->length += weight;
    }
}

void index_add(word_index *index, const char *title, const char *text)
{
    struct draft draft = {0};
    count_words(index, &draft, title, TITLE_WEIGHT);
    size_t title_words = draft.count;
    count_words(index, &draft, text, 1);
    float damping = SATURATION * (1 - LENGTH_EFFECT + LENGTH_EFFECT * draft.length / USUAL_LENGTH);
    for (size_t i = 0; i < draft.count; i++) {
        struct posting posting = {draft.words[i]->number,
                                  draft.frequencies[i] / (draft.frequencies[i] + damping)};
        pd_buffer_append(&index->contents, &posting, sizeof posting);
        posting.number = (uint32_t)index->count;
        for (enum place place = i < title_words ? IN_TITLE : ANYWHERE; place < PLACES; place++)
            pd_buffer_append(&draft.words[i]->in[place].postings, &posting, sizeof posting);
    }
    index->count++;
    pd_buffer_append(&index->starts, &(size_t){index->contents.length / sizeof(struct posting)},
                     sizeof(size_t));
}

static int by_weight(const void *left, const void *right)
{
    const struct posting *a = left, *b = right;
    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

static void mark_documents(const struct occurrences *found, bitset *set)
{
    size_t count;
    const struct posting *postings = postings_in(&found->postings, &count);
    for (size_t i = 0; i < count; i++)
        bitset_add(set, postings[i].number);
}

static void seal(const word_index *index, struct occurrences *found)
{
    size_t count;
    struct posting *postings = postings_in(&found->postings, &count);
    if (count > 1)
        qsort(postings, count, sizeof *postings, by_weight);
    if (count > index->count / DENSE_ONE_IN) {
        found->documents = pd_alloc_array(BITSET_WORDS(index->count), sizeof(bitset));
        mark_documents(found, found->documents);
    }
}

void index_seal(word_index *index)
{
    pd_autofree struct word **all = (struct word **)pd_map_values(&index->words);
    for (struct word **word = all; *word; word++)
        for (enum place place = 0; place < PLACES; place++)
            seal(index, &(*word)->in[place]);
}

struct term {
    const struct word *word;
    bitset *documents[PLACES]; /* the visible ones that have it there */
    size_t count;
    float rarity;
};

struct search {
    const word_index *index;
    size_t size;                        /* of each bitset */
    struct term terms[MAX_QUERY_WORDS]; /* the rarest first */
    size_t term_count;
    bitset *chosen;
    struct posting candidates[PLACES * BY_MOST_WORDS + MAX_QUERY_WORDS * MAX_HITS];
    size_t candidate_count;
};

static size_t count_bits(const bitset *set, size_t size)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += set[i] ? (size_t)__builtin_popcountll(set[i]) : 0;
    return count;
}

static bitset *those_visible(const struct occurrences *found, const bitset *visible, size_t size)
{
    bitset *documents = pd_alloc_array(size, sizeof(bitset));
    if (!found->documents)
        mark_documents(found, documents);
    const bitset *all = found->documents ? found->documents : documents;
    for (size_t i = 0; i < size; i++)
        documents[i] = all[i] & visible[i];
    return documents;
}

static void add_term(struct search *search, const struct word *word, const bitset *visible)
{
    for (size_t i = 0; i < search->term_count; i++)
        if (search->terms[i].word == word)
            return;
    pd_autofree bitset *documents = those_visible(&word->in[ANYWHERE], visible, search->size);
    size_t count = count_bits(documents, search->size), at = search->term_count;
    if (count == 0)
        return;
    for (search->term_count++; at > 0 && search->terms[at - 1].count > count; at--)
        search->terms[at] = search->terms[at - 1];
    search->terms[at] = (struct term){
        word,
        {those_visible(&word->in[IN_TITLE], visible, search->size), pd_take(documents)},
        count};
}

static void read_query(struct search *search, const bitset *visible, const char *query)
{
    char spelling[MAX_WORD + 1];
    for (size_t i = 0; i < MAX_QUERY_WORDS && (query = next_word(query, spelling)); i++) {
        const struct word *word = pd_map_get(&search->index->words, spelling);
        if (word)
            add_term(search, word, visible);
    }
    float total = (float)count_bits(visible, search->size);
    for (struct term *term = search->terms; term < search->terms + search->term_count; term++)
        term->rarity = logf(1 + (total - (float)term->count + 0.5f) / ((float)term->count + 0.5f));
}

static void choose(struct search *search, uint32_t number)
{
    if (bitset_has(search->chosen, number))
        return;
    bitset_add(search->chosen, number);
    const size_t *starts = (const size_t *)search->index->starts.data;
    const struct posting *contents = (const struct posting *)search->index->contents.data;
    float score = 0;
    for (size_t i = starts[number]; i < starts[number + 1]; i++)
        for (size_t j = 0; j < search->term_count; j++)
            if (search->terms[j].word->number == contents[i].number)
                score += contents[i].weight * search->terms[j].rarity;
    search->candidates[search->candidate_count++] = (struct posting){number, score};
}

/* Of the documents in `among`, the first `count` in which a word weighs most; but no more than
 * bring the candidates to `most`. */
static void choose_by_weight(struct search *search, const struct occurrences *found,
                             const bitset *among, size_t count, size_t most)
{
    size_t length;
    const struct posting *postings = postings_in(&found->postings, &length);
    for (size_t i = 0; i < length && count > 0 && search->candidate_count < most; i++) {
        if (bitset_has(among, postings[i].number)) {
            choose(search, postings[i].number);
            count--;
        }
    }
}

static void choose_level(struct search *search, enum place place, const bitset *level, size_t most)
{
    if (count_bits(level, search->size) > most - search->candidate_count) {
        for (const struct term *term = search->terms; term < search->terms + search->term_count;
             term++)
            choose_by_weight(search, &term->word->in[place], level, term->count, most);
        return;
    }
    for (size_t i = 0; i < search->size; i++)
        for (bitset rest = level[i]; rest; rest &= rest - 1)
            choose(search, (uint32_t)(i * 64 + (size_t)__builtin_ctzll(rest)));
}

/* Level k has the documents with more than k of the terms there. Returns how many have any. */
static size_t choose_by_most_words(struct search *search, enum place place)
{
    size_t size = search->size, most = search->candidate_count + BY_MOST_WORDS;
    pd_autofree bitset *levels = pd_alloc_array(search->term_count * size, sizeof(bitset));
    for (size_t t = 0; t < search->term_count; t++)
        for (size_t k = t + 1; k-- > 0;)
            for (size_t i = 0; i < size; i++)
                levels[k * size + i] |= search->terms[t].documents[place][i] &
                                        (k ? levels[(k - 1) * size + i] : UINT64_MAX);
    for (size_t k = search->term_count; k-- > 0 && search->candidate_count < most;)
        choose_level(search, place, levels + k * size, most);
    return count_bits(levels, size);
}

struct hits index_search(const word_index *index, const bitset *visible, const char *query,
                         size_t limit)
{
    pd_assert(limit <= MAX_HITS);
    pd_autofree bitset *chosen = pd_alloc_array(BITSET_WORDS(index->count), sizeof(bitset));
    struct search search = {index, BITSET_WORDS(index->count), .chosen = chosen};
    read_query(&search, visible, query);
    if (search.term_count == 0)
        return (struct hits){0};
    choose_by_most_words(&search, IN_TITLE);
    struct hits hits = {.matching = choose_by_most_words(&search, ANYWHERE)};
    for (struct term *term = search.terms; term < search.terms + search.term_count; term++) {
        choose_by_weight(&search, &term->word->in[ANYWHERE], term->documents[ANYWHERE],
                         PD_MIN(limit, term->count), SIZE_MAX);
        free(term->documents[IN_TITLE]);
        free(term->documents[ANYWHERE]);
    }
    qsort(search.candidates, search.candidate_count, sizeof *search.candidates, by_weight);
    hits.scored = search.candidate_count;
    for (; hits.count < PD_MIN(limit, hits.scored); hits.count++)
        hits.numbers[hits.count] = search.candidates[hits.count].number;
    return hits;
}
