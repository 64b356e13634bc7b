#include "cluster/instance.h"

#include "broker/storage.h"
#include "cluster/ping.h"
#include "store/pg/conninfo.h"

/* The second is for the owners of vhosts' own databases, who may yet find that this is a copy. */
enum { ASK_AGAIN_MS = 1000, OWN_DATABASES_MS = 5000 };

enum verdict { VERDICT_NONE, VERDICT_REAL, VERDICT_COPY };

struct instance_review {
    struct cluster *cluster;
    enum verdict verdict;
    json_t *known;     /* the instance of the last VERDICT_REAL */
    json_t *answering; /* the outcome of a ping, until the database has it */
    struct ping *ping;
    bool is_asking;
    int64_t asked_version; /* of the configuration; 0 to ask again */
    int64_t ask_at;
    int64_t seen_version;
    bool has_parameters; /* in that version */
    bool had_parameters; /* when it last asked */
};

struct instance_review *instance_review_create(struct cluster *cluster)
{
    struct instance_review *review = allocate_zeroed(sizeof *review);
    review->cluster = cluster;
    return review;
}

static bool any_has(const json_t *items, const char *key, const char *start)
{
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *value = json_object_get(json_array_get(items, i), key);
        if (json_is_string(value) && bytes_start_with(json_text(value), bytes_of_text(start)))
            return true;
    }
    return false;
}

static void on_pinged(void *context, json_t *answering)
{
    struct instance_review *review = context;
    struct broker *broker = review->cluster->broker;
    review->ping = NULL;
    review->answering = json_incref(answering);
    review->asked_version = 0;
    if (!json_array_size(answering) &&
        any_has(configuration_list(broker, "placements"), "database", ""))
        review->ask_at = clock_refresh(&broker->clock) + OWN_DATABASES_MS;
}

static void warn_of_copy(const struct cluster *cluster)
{
    char *conninfo = conninfo_for_shell(cluster->databases.settings.conninfo);
    log_warning("this database is a copy, so shovels and federation dial nothing; if it is now the "
                "real one, run: pgque-amqp promote --database %s",
                conninfo);
    free(conninfo);
}

static void on_answered(void *context, json_t *answer, const char *failure)
{
    struct instance_review *review = context;
    struct cluster *cluster = review->cluster;
    struct bytes verdict = json_bytes(answer, "verdict");
    review->is_asking = false;
    if (failure) {
        if (!cluster->broker->stopping && !cluster->broker->journal.is_stalled)
            log_warning("cannot tell whether this database is a copy: %s", failure);
        review->asked_version = 0;
        review->ask_at = cluster->broker->clock.now + ASK_AGAIN_MS;
    } else if (bytes_are(verdict, "real")) {
        review->verdict = VERDICT_REAL;
        json_decref(review->known);
        review->known = json_incref(json_object_get(answer, "instance"));
    } else if (bytes_are(verdict, "copy")) {
        if (review->verdict != VERDICT_COPY)
            warn_of_copy(cluster);
        review->verdict = VERDICT_COPY;
    } else {
        review->verdict = VERDICT_NONE;
        review->ping =
            ping_start(cluster->links->base, json_object_get(answer, "servers"), on_pinged, review);
    }
}

static void ask(struct instance_review *review)
{
    struct store *store = review->cluster->broker->journal.store;
    json_t *question =
        json_pack("{s:O*, s:O*}", "known", review->known, "answering", review->answering);
    review->is_asking = !store->ask(store, "review_instance", question, on_answered, review);
    json_decref(question);
    if (!review->is_asking)
        return; /* its connection is not up, so a later turn asks */
    json_decref(review->answering);
    review->answering = NULL;
    review->asked_version = review->seen_version;
    review->had_parameters = review->has_parameters;
}

void instance_review_advance(struct instance_review *review)
{
    const struct broker *broker = review->cluster->broker;
    if (review->seen_version != configuration_version(broker)) {
        const json_t *parameters = configuration_list(broker, "parameters");
        review->seen_version = configuration_version(broker);
        review->has_parameters = any_has(parameters, "component", "shovel") ||
                                 any_has(parameters, "component", "federation-upstream");
    }
    if ((review->has_parameters || review->had_parameters) && review->seen_version &&
        review->asked_version != review->seen_version && !review->is_asking && !review->ping &&
        broker->clock.now >= review->ask_at && broker->journal.store && !broker->stopping &&
        !(review->answering && review->cluster->is_settling))
        ask(review);
}

void instance_review_start_over(struct instance_review *review)
{
    ping_cancel(review->ping);
    json_decref(review->answering);
    *review = (struct instance_review){.cluster = review->cluster, .known = review->known};
}

bool instance_is_real(const struct instance_review *review)
{
    return review->verdict == VERDICT_REAL;
}

void instance_review_destroy(struct instance_review *review)
{
    instance_review_start_over(review);
    json_decref(review->known);
    free(review);
}
