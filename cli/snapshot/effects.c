#include "cli/snapshot/effects.h"

#include <inttypes.h>

#include "cli/client/format.h"
#include "cli/frame/output.h"

static void print_table(const Paddock__V1__Effects *effects, FILE *out, pd_arena *arena)
{
    cli_autotable cli_table table = {.columns = 5};
    CLI_ROW(&table, "FIRST", "TIMES", "SENT", "SECRETS", "WHAT");
    for (size_t i = 0; i < effects->n_effects; i++) {
        const Paddock__V1__Effect *effect = effects->effects[i];
        bool is_tool = effect->kind == PADDOCK__V1__EFFECT_KIND__EFFECT_KIND_TOOL_CALL;
        CLI_ROW(&table, format_time(arena, effect->first_time), format_count(arena, effect->count),
                is_tool ? "" : format_bytes(arena, effect->sent_bytes),
                format_list(arena, effect->secrets, effect->n_secrets),
                pd_arena_format(arena, "%s%s", is_tool ? "tool " : "", effect->target));
    }
    cli_table_print(&table, out);
}

void print_effects(const Paddock__V1__Effects *effects, FILE *out, pd_arena *arena)
{
    if (!effects)
        return;
    if (effects->n_effects > 0) {
        cli_line(out, "Done outside since %s, and not undone by a rollback:",
                 format_time(arena, effects->since_time));
        print_table(effects, out, arena);
    } else if (!*effects->gap) {
        cli_line(out, "Nothing has left the sandbox since %s.",
                 format_time(arena, effects->since_time));
    }
    if (effects->omitted_count > 0)
        cli_line(out, "And %" PRIu64 " more, which `paddock audit list` has.",
                 effects->omitted_count);
    if (effects->n_writable_volumes > 0)
        cli_line(out, "These volumes stay as they are: %s",
                 format_list(arena, effects->writable_volumes, effects->n_writable_volumes));
    if (*effects->gap)
        cli_line(out, "The list of what it did outside may be incomplete: %s.", effects->gap);
}
