/* YAML or JSON as a tree that remembers its lines. Nothing in it can expand. */
#pragma once

#include "common/base/arena.h"

typedef enum node_kind { NODE_NOTHING, NODE_TEXT, NODE_LIST, NODE_MAP } node_kind;

typedef struct node {
    node_kind kind;
    size_t line;
    char *text;         /* of NODE_TEXT */
    struct node *key;   /* of a map's child; it is text */
    struct node *first; /* child */
    struct node *next;
} node;

/* On failure, `*line` says where. A text without a document gives NODE_NOTHING. */
node *parse_document(const void *text, size_t length, pd_arena *arena, size_t *line, pd_error *err);
