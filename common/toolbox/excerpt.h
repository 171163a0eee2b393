/* The start and the end of output that may be endless, since a model's context is not. */
#pragma once

#include "common/json/json.h"

#define EXCERPT_HEAD (8 * PD_KIB)
#define EXCERPT_TAIL (24 * PD_KIB)

/* A zeroed one is empty. */
typedef struct excerpt {
    uint64_t total;
    uint8_t head[EXCERPT_HEAD];
    uint8_t tail[EXCERPT_TAIL]; /* a ring */
} excerpt;

void excerpt_add(excerpt *output, const uint8_t *data, size_t length);

/* As text, which says how much is left out. */
json_t *excerpt_show(const excerpt *output);
