#include "common/base/list.h"

pd_list *pd_list_shift(pd_list *head)
{
    pd_list *first = head->next;
    if (first == head)
        return NULL;
    pd_list_remove(first);
    return first;
}
