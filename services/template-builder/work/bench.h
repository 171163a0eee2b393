/* Where a recipe is walked: gives the walk its bases, cache, sandboxes, uploads and log. */
#pragma once

#include "services/template-builder/dockerfile/recipe.h"
#include "services/template-builder/policy/origin.h"
#include "services/template-builder/work/build_log.h"

/* Makes the recipe's disk, which is then pinned for the job, and fills `origin`. As it goes, it
 * fills in `summary`: the origin, the counts, the shape, and a step's failure. */
int bench_make_disk(struct job *job, const struct recipe *recipe, build_log *log,
                    struct origin *origin, Paddock__V1__Build *summary, pd_error *err);
