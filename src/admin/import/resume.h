/* Finishes the imports that were interrupted: those that this server began and gave up in an
 * outage, and, on the server that joined last, those whose own server is gone. Finishing is safer
 * than undoing, as clients may meanwhile have declared the same things, and rely on them. */
#pragma once

#include "admin/import/running.h"

/* Borrows `api`, and sets its `imports`. */
void imports_init(struct imports *imports, struct api *api);
void imports_free(struct imports *imports);

/* Looks for them at once, and from then on every second. The server must have joined. */
void imports_resume(struct imports *imports);

static inline bool imports_are_running(const struct imports *imports)
{
    return json_object_size(imports->running) > 0;
}
