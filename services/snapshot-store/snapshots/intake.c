#include "services/snapshot-store/snapshots/intake.h"

#include "services/snapshot-store/catalog/index.h"
#include "services/snapshot-store/chunks/node_cache.h"

int intake_pages(struct intake *intake, const uint8_t *const *pages, struct name *names,
                 size_t count, pd_error *err)
{
    const struct scope *scope = intake->scope;
    /* Each page under the shared key, then under the tenant's unless that is the same. */
    const size_t step = scope->own.shared ? 1 : 2;
    struct name candidates[2 * INTAKE_BATCH] = {0};
    size_t filled[INTAKE_BATCH];
    size_t filled_count = 0;
    for (size_t i = 0; i < count; i++) {
        names[i] = (struct name){0};
        if (!pages[i] || page_is_blank(pages[i]))
            continue;
        struct digest digest = digest_of(pages[i], PAGE_BYTES);
        candidates[filled_count * step] = keys_name(&scope->shared, &digest);
        if (step == 2)
            candidates[filled_count * step + 1] = keys_name(&scope->own, &digest);
        filled[filled_count++] = i;
    }

    pd_autoarena pd_arena arena = {0};
    const struct location *known =
        index_locate_charged(scope->store->db, candidates, filled_count * step, &arena, err);
    if (!known)
        return -1;
    for (size_t i = 0; i < filled_count; i++) {
        size_t choice = known[i * step].reusable ? i * step : i * step + step - 1;
        struct chunk chunk = {candidates[choice], {pages[filled[i]], PAGE_BYTES}};
        names[filled[i]] = chunk.name;
        if (!known[choice].reusable && packer_add(intake->packer, &chunk, err) < 0)
            return -1;
    }
    return 0;
}

static int flush_nodes(struct intake *intake, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    const struct location *known =
        index_locate(intake->scope->store->db, intake->node_names, intake->node_count, &arena, err);
    if (!known)
        return -1;
    for (size_t i = 0; i < intake->node_count; i++) {
        struct chunk chunk = {intake->node_names[i], {&intake->nodes[i], sizeof(struct node)}};
        if (!known[i].reusable && packer_add(intake->packer, &chunk, err) < 0)
            return -1;
    }
    intake->node_count = 0;
    return 0;
}

int intake_node(void *user, const struct node *node, struct name *name, pd_error *err)
{
    struct intake *intake = user;
    struct digest digest = digest_of(node, sizeof *node);
    *name = keys_name(&intake->scope->own, &digest);
    /* The sandbox's next snapshot starts from these. */
    node_cache_put(intake->scope->store->nodes, name, node);
    intake->node_names[intake->node_count] = *name;
    intake->nodes[intake->node_count] = *node;
    return ++intake->node_count == INTAKE_BATCH ? flush_nodes(intake, err) : 0;
}

int intake_finish(struct intake *intake, pd_error *err)
{
    return flush_nodes(intake, err) < 0 ? -1 : packer_finish(intake->packer, err);
}
