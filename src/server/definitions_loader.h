/* Imports definitions at start, file by file, through the API's own route. */
#pragma once

#include "admin/http/call.h"
#include "base/log.h"

enum loader_state { LOADER_RUNS, LOADER_FAILED, LOADER_DONE };

struct definitions_loader {
    enum loader_state state;
    struct problem problem; /* with LOADER_FAILED */
    const struct api *api;
    const json_t *files;
    size_t next;
    int tries; /* of that file */
    struct timer timer;
};

/* Borrows `api` and `files`, which are as in struct server_settings. `loader` must last until the
 * cluster is destroyed, as that ends a call that is under way. */
void definitions_loader_start(struct definitions_loader *loader, const struct api *api,
                              const json_t *files);

/* Cancels the next step. Harmless for one that is all zero. */
void definitions_loader_stop(struct definitions_loader *loader);
