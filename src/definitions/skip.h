/* Makes a document fit for an import by leaving things out. */
#pragma once

#include "definitions/review.h"

/* As review_document, but it first removes from `document` what blocks and what depends on that,
 * and adds a finding for each to the array `skipped`. Only what is no export at all still blocks.
 */
struct review review_skipping(json_t *document, const json_t *existing, const char *vhost,
                              json_t *skipped);
