/* Names an upload's pages and nodes, and stores those that the store lacks. */
#pragma once

#include "services/snapshot-store/chunks/packer.h"

enum { INTAKE_BATCH = 512 };

struct intake {
    const struct scope *scope;
    struct packer *packer;
    /* New nodes wait here, to be looked up together. */
    size_t node_count;
    struct name node_names[INTAKE_BATCH];
    struct node nodes[INTAKE_BATCH];
};

/* Names up to INTAKE_BATCH whole pages. A page that is NULL or all zeros gets the zero name. */
int intake_pages(struct intake *intake, const uint8_t *const *pages, struct name *names,
                 size_t count, pd_error *err);

/* A tree_sink, whose `user` is the intake. */
int intake_node(void *user, const struct node *node, struct name *name, pd_error *err);

/* Returns once all is durable. */
int intake_finish(struct intake *intake, pd_error *err);
