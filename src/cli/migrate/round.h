/* One pass of a migration over the two management APIs: it surveys both, imports what is due, and
 * grants the rights that are lacking. It blocks, and shares nothing but its settings. */
#pragma once

#include "cli/migrate/survey.h"

struct round {
    const struct migration_settings *settings;
    bool is_first; /* of this run. It imports nothing if anything blocks and may not be skipped */
    int64_t began_at;
    json_t *own_connections; /* see survey_take */

    struct survey_of_brokers survey; /* its problem is the round's */
    bool is_surveyed;
    bool has_succeeded;
    json_t *findings; /* of what was due: all that do not simply work, as `check` gives them */
    json_t *skipped;  /* those of what was left out */
    size_t imported;
};

/* Takes over `own_connections`, which is NULL for the first. */
struct round *round_create(const struct migration_settings *settings, json_t *own_connections);
void round_run(struct round *round);
void round_free(struct round *round);
