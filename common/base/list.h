/* An intrusive, circular, doubly linked list. A head and an unlinked node both point at themselves.
 */
#pragma once

#include <stdbool.h>

#include "common/base/memory.h"

typedef struct pd_list {
    struct pd_list *next;
    struct pd_list *prev;
} pd_list;

static inline void pd_list_init(pd_list *node)
{
    node->next = node;
    node->prev = node;
}

/* For a node: whether it is in no list. */
static inline bool pd_list_empty(const pd_list *head)
{
    return head->next == head;
}

static inline void pd_list_append(pd_list *head, pd_list *node)
{
    node->prev = head->prev;
    node->next = head;
    head->prev->next = node;
    head->prev = node;
}

/* Harmless on a node that is in no list. */
static inline void pd_list_remove(pd_list *node)
{
    node->prev->next = node->next;
    node->next->prev = node->prev;
    pd_list_init(node);
}

/* Unlinks and returns the first node, or NULL. */
pd_list *pd_list_shift(pd_list *head);

/* Puts all of `from` behind what `to` has, and leaves `from` empty. */
void pd_list_move(pd_list *from, pd_list *to);

/* Visits each node. The body may remove the current node, and no other. */
#define PD_LIST_EACH(node, head)                                                                   \
    for (pd_list * (node) = (head)->next, *node##_next = (node)->next; (node) != (head);           \
         (node) = node##_next, node##_next = (node)->next)
