/* Moves trees into and out of a build's sandbox. */
#pragma once

#include "services/template-builder/context/select.h"
#include "services/template-builder/steps/accounts.h"

/* A sealed tree of what matches an absolute pattern, under the paths that it has there. */
tree *transfer_out(struct guest *guest, const char *pattern, const char *scratch, pd_error *err);

struct placement {
    const char *destination;   /* clean and absolute */
    bool is_directory;         /* so a file goes into it, under its own name */
    const struct owner *owner; /* NULL keeps each entry's */
    const char *mode;          /* as for --chmod; NULL keeps each entry's */
    bool keeps_attributes;
};

/* Of a directory, its contents go to the destination, as Docker has it. */
int transfer_in(struct guest *guest, const tree *from, const struct picks *picks,
                const struct placement *placement, pd_error *err);
