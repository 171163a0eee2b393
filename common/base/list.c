#include "common/base/list.h"

pd_list *pd_list_shift(pd_list *head)
{
    pd_list *first = head->next;
    if (first == head)
        return NULL;
    pd_list_remove(first);
    return first;
}

void pd_list_move(pd_list *from, pd_list *to)
{
    for (pd_list *node; (node = pd_list_shift(from));)
        pd_list_append(to, node);
}
