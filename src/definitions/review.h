/* Reviews a definitions document item by item, against what a server holds. It changes nothing and
 * needs no server, so it serves `check` and the import alike. */
#pragma once

#include "definitions/finding.h"

extern const char *const verdict_names[VERDICT_COUNT];

struct review {
    json_t *findings; /* for each item: its verdict, kind, vhost and name, and a note */
    size_t counts[VERDICT_COUNT];
    json_t
        *blocking; /* each such "finding", with its "section", or its item's "kind" and "place" */

    /* Documents. Each item is in the form that the configuration or the API takes. */
    json_t *to_put;   /* what the server lacks, or has otherwise */
    json_t *replaced; /* what the server has in the place of some of those */
};

/* `existing` is a document of all that the server holds. With `vhost`, `document` is the export of
 * one vhost, and goes into that. Borrows all three, and normalises the items of `document`. */
struct review review_document(json_t *document, const json_t *existing, const char *vhost);

/* The same for a new server, which an export of one vhost enters at `/`. */
struct review review_for_new_server(json_t *document);

/* A new member for `findings`. `place` is the item's in its list. */
json_t *review_describe(enum kind kind, size_t place, const struct finding *finding);

/* A new object with the `findings`, and how many items of each list are `added` and `replaced`, and
 * the names of the `replaced_users`. It holds no password and no hash. */
json_t *review_report(const struct review *review);

/* Logs a warning for each user who is not imported as the document has it. */
void review_warn_of_users(const struct review *review);

void review_free(struct review *review);
