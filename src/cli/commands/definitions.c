#include "cli/commands/definitions.h"

#include "cli/commands/definitions_file.h"
#include "cli/console/listing.h"
#include "definitions/portable.h"
#include "definitions/review.h"

/* PostgreSQL makes tables for each durable queue before the server answers. */
enum { IMPORT_TIMEOUT_SECONDS = 3600 };

static const struct command_flag target_flag = {
    "--vhost", "NAME", "the file is the export of one vhost, and goes into this one"};

const struct command_flag skip_unsupported_flag = {
    "--skip-unsupported", NULL, "leave out what blocks and what depends on it, and list them"};

static bool has_verdict(const json_t *finding, enum verdict verdict)
{
    return bytes_are(json_bytes(finding, "verdict"), verdict_names[verdict]);
}

/* What blocks comes last, where a person sees it. */
static json_t *by_verdict(const struct review *review)
{
    json_t *sorted = json_array();
    for (enum verdict verdict = 0; verdict < VERDICT_COUNT; verdict++)
        for (size_t i = 0; i < json_array_size(review->findings); i++)
            if (has_verdict(json_array_get(review->findings, i), verdict))
                json_array_append(sorted, json_array_get(review->findings, i));
    return sorted;
}

static void print_review(const struct review *review, bool as_json)
{
    json_t *rows = by_verdict(review);
    const size_t *counts = review->counts;
    if (as_json) {
        listing_print_json(rows);
    } else {
        listing_print_table(rows, COLUMNS("verdict", "kind", "vhost", "name", "note"));
        printf("\nworks: %zu, differs: %zu, blocks: %zu\n", counts[VERDICT_WORKS],
               counts[VERDICT_DIFFERS], counts[VERDICT_BLOCKS]);
    }
    fflush(stdout);
    json_decref(rows);
}

static bool check_file(struct invocation *invocation)
{
    json_t *document = definitions_read(invocation->operands[0], &invocation->problem);
    if (!document)
        return false;
    struct review review = review_for_new_server(document);
    print_review(&review, invocation_flag(invocation, &json_flag));
    bool is_clear = !review.counts[VERDICT_BLOCKS];
    review_free(&review);
    json_decref(document);
    return is_clear || problem_set(&invocation->problem,
                                   "an import would be refused; change or remove what blocks");
}

/* False too if the server does not say. */
static bool is_rabbitmq(struct api_client *api)
{
    json_t *overview = api_get(api, API_PATH("overview"));
    bool is_another = overview && !api_overview_is_ours(overview);
    json_decref(overview);
    return is_another;
}

/* RabbitMQ would take the password from a login that also has one of our hashes in the file, which
 * shuts out the administrator amid a rollback. */
static void keep_own_password(struct api_client *api, json_t *document)
{
    json_t *user = portable_find_locked_out(document, api->server.user);
    if (!user || !is_rabbitmq(api))
        return;
    json_t *current = api_get(api, API_PATH("users", api->server.user));
    if (json_bytes(current, "password_hash").size) {
        json_object_set(user, "password_hash", json_object_get(current, "password_hash"));
        json_object_set(user, "hashing_algorithm", json_object_get(current, "hashing_algorithm"));
        log_info("user '%s' runs this import, and so keeps the password that RabbitMQ has",
                 api->server.user);
    }
    json_decref(current);
}

static void warn_of_differences(struct api_client *api, json_t *document)
{
    struct review review = review_for_new_server(document);
    if (review.counts[VERDICT_DIFFERS] && !is_rabbitmq(api)) {
        review_warn_of_users(&review);
        fprintf(stderr,
                "pgque-amqp: imported, with %zu item(s) left out or working otherwise than on "
                "RabbitMQ; pgque-amqp check lists them\n",
                review.counts[VERDICT_DIFFERS]);
    }
    review_free(&review);
}

static void print_skipped(json_t *skipped)
{
    if (!json_array_size(skipped))
        return;
    listing_print_table(skipped, COLUMNS("kind", "vhost", "name", "note"));
    printf("\nleft out: %zu\n", json_array_size(skipped));
    fflush(stdout);
}

static bool import_file(struct invocation *invocation)
{
    json_t *document = definitions_read(invocation->operands[0], &invocation->problem);
    if (!document)
        return false;
    keep_own_password(&invocation->api, document);
    invocation->api.timeout_seconds = IMPORT_TIMEOUT_SECONDS;
    json_t *answer = api_post_query(
        &invocation->api, API_PATH("definitions", invocation_flag(invocation, &target_flag)),
        invocation_flag(invocation, &skip_unsupported_flag) ? "?skip-unsupported=true" : "",
        json_incref(document));
    bool is_imported = answer != NULL;
    print_skipped(json_object_get(answer, "skipped"));
    if (is_imported)
        warn_of_differences(&invocation->api, document);
    json_decref(answer);
    json_decref(document);
    return is_imported;
}

static void warn_of_caveats(const json_t *document)
{
    json_t *caveats = portable_caveats(document);
    for (size_t i = 0; i < json_array_size(caveats); i++)
        log_warning("%s", json_string_value(json_array_get(caveats, i)));
    json_decref(caveats);
}

static bool export_file(struct invocation *invocation)
{
    const char *path = invocation->operands[0] ? invocation->operands[0] : "-";
    json_t *document = api_get(
        &invocation->api, API_PATH("definitions", invocation_flag(invocation, &vhost_filter_flag)));
    if (!document)
        return false;
    bool is_written =
        items_of(document, KIND_QUEUE)
            ? definitions_write(path, document, &invocation->problem)
            : problem_set(&invocation->problem,
                          "the answer holds no definitions; check that --url names the API");
    if (is_written)
        warn_of_caveats(document);
    json_decref(document);
    return is_written;
}

const struct command definition_commands[] = {
    {"check",
     "FILE",
     "say what in a RabbitMQ definitions export works, differs or blocks",
     check_file,
     {&json_flag}},
    {"import",
     "FILE",
     "apply a definitions export; a refused one is undone",
     import_file,
     {&target_flag, &skip_unsupported_flag, API_FLAGS}},
    {"export",
     "[FILE]",
     "write the definitions, in a form that RabbitMQ accepts",
     export_file,
     {&vhost_filter_flag, API_FLAGS}},
    {0},
};
