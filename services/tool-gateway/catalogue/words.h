/* The words by which tools are searched. */
#pragma once

#define MAX_WORD 32

/* Copies the next word, and returns what follows it; or NULL if there is none. Words end at
 * punctuation and inside camelCase, lose their capitals and the usual English endings, and are cut
 * to size. Those such as "the" are skipped. */
const char *next_word(const char *text, char word[MAX_WORD + 1]);
