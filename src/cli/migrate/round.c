#include "cli/migrate/round.h"

#include "base/alarm.h"
#include "base/memory.h"
#include "cli/migrate/ledger.h"
#include "cli/migrate/rights.h"
#include "cli/migrate/selection.h"
#include "definitions/skip.h"

/* PostgreSQL makes tables for each durable queue before the server answers. */
enum { IMPORT_TIMEOUT_SECONDS = 3600 };

struct round *round_create(const struct migration_settings *settings, json_t *own_connections)
{
    struct round *round = allocate(sizeof *round);
    *round = (struct round){settings,        !own_connections,         alarm_now(),
                            own_connections, .findings = json_array(), .skipped = json_array()};
    problem_set(&round->survey.problem, "no thread could be started; check the limit on processes");
    return round;
}

void round_free(struct round *round)
{
    survey_free(&round->survey);
    json_decref(round->own_connections);
    json_decref(round->findings);
    json_decref(round->skipped);
    free(round);
}

static size_t count_items(const json_t *document)
{
    size_t count = 0;
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        count += json_array_size(items_of(document, kind));
    return count;
}

/* Leaves in `due` only what the target will take. */
static void check(struct round *round, json_t *due)
{
    struct review review =
        review_skipping(due, round->survey.brokers[TO].definitions, NULL, round->skipped);
    for (size_t i = 0; i < json_array_size(review.findings); i++) {
        json_t *finding = json_array_get(review.findings, i);
        if (*json_text_at(finding, "note"))
            json_array_append(round->findings, finding);
    }
    review_free(&review);
}

static bool may_go_on(struct round *round)
{
    size_t blocking = json_array_size(round->skipped);
    return !blocking || !round->is_first || round->settings->skips_unsupported ||
           problem_set(&round->survey.problem,
                       "nothing was changed, for %zu blocking item(s); mend them at the source, or "
                       "give --skip-unsupported",
                       blocking);
}

static bool post(struct round *round, json_t *document)
{
    struct api_client *api = &round->survey.brokers[TO].api;
    if (round->settings->is_dry_run || !count_items(document))
        return true;
    int usual_timeout = api->timeout_seconds;
    api->timeout_seconds = IMPORT_TIMEOUT_SECONDS;
    bool is_imported = api_post(api, API_PATH("definitions"), json_incref(document), NULL);
    api->timeout_seconds = usual_timeout;
    return is_imported ? survey_read_definitions(&round->survey, TO)
                       : survey_fail_at(&round->survey, TO);
}

/* Has the ledger note what the target has made of the import, before anybody changes that. */
static bool complete_ledger(struct round *round, const json_t *selection)
{
    struct ledger ledger;
    ledger_open(&ledger, &round->survey);
    json_decref(ledger_find_due(&ledger, selection));
    json_t *document = document_create();
    ledger_enter(&ledger, document);
    bool is_stored = post(round, document);
    json_decref(document);
    ledger_close(&ledger);
    return is_stored;
}

static bool import_due(struct round *round, struct ledger *ledger, const json_t *selection)
{
    json_t *due = ledger_find_due(ledger, selection);
    json_object_set(due, "rabbit_version",
                    json_object_get(round->survey.brokers[FROM].definitions, "rabbit_version"));
    if (count_items(due))
        check(round, due);
    size_t count = count_items(due);
    bool is_done = may_go_on(round) && rights_grant_at_source(&round->survey);
    if (is_done) {
        ledger_enter(ledger, due);
        rights_add_for_target(&round->survey, due);
        is_done = post(round, due);
    }
    round->imported = is_done ? count : 0;
    json_decref(due);
    return is_done;
}

void round_run(struct round *round)
{
    round->is_surveyed = survey_take(&round->survey, round->settings, round->own_connections);
    if (!round->is_surveyed)
        return;
    struct ledger ledger;
    ledger_open(&ledger, &round->survey);
    json_t *selection = selection_make(&round->survey, !ledger.stored);
    round->has_succeeded = import_due(round, &ledger, selection) &&
                           (!round->imported || complete_ledger(round, selection));
    json_decref(selection);
    ledger_close(&ledger);
}
