/* From an ImageSource to a converted image. A conversion is a job whose key is the image's, so it
 * happens once for a tenant, whoever asks on whichever replica. */
#pragma once

#include "services/template-builder/tables/conversions.h"
#include "services/template-builder/work/build_log.h"

/* The name under which the tables know what it stood for. NULL on failure. */
const char *pull_name(const struct builder *builder, const struct scope *scope,
                      const Paddock__V1__ImageSource *source, pd_error *err);

/* 1 if the tables alone answer for it, or else 0. */
int pull_find(const struct builder *builder, const struct scope *scope,
              const Paddock__V1__ImageSource *source, struct conversion *conversion, pd_error *err);

/* Blocks until the image is converted, and pins it for the job. `stored_bytes` is 0 unless this
 * call did the work. */
int pull_image(struct job *job, const Paddock__V1__ImageSource *source, build_log *log,
               struct conversion *conversion, pd_error *err);

/* Has that done in the background. A ticket is a job's id, and then a space and the image's name
 * once that is known. A job that succeeds may have the next ticket as its result. NULL on failure.
 */
const char *pull_in_background(struct builder *builder, const struct scope *scope,
                               const Paddock__V1__ImageSource *source, pd_error *err);
