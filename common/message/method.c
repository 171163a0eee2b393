#include "common/message/method.h"

#include <string.h>

const pd_method *pd_method_find(const pd_service_table *const *services, const char *path)
{
    for (; *services; services++)
        for (size_t i = 0; i < (*services)->count; i++)
            if (strcmp((*services)->methods[i]->path, path) == 0)
                return (*services)->methods[i];
    return NULL;
}
