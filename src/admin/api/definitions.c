#include "admin/api/definitions.h"

#include "admin/calls/batch.h"
#include "admin/calls/export.h"
#include "admin/import/import.h"
#include "broker/queue/argument_table.h"
#include "broker/topology/vhost_lifecycle.h"
#include "broker/vhost.h"
#include "definitions/skip.h"
#include "definitions/vhost_limits.h"

static const struct {
    enum kind kind;
    const char *columns;
} listed_kinds[TOPOLOGY_KINDS] = {
    {KIND_EXCHANGE, "name,vhost,type,durable,auto_delete,internal,arguments"},
    {KIND_QUEUE, "name,vhost,durable,auto_delete,exclusive,arguments," DEFAULT_LIMIT_MEMBER},
    {KIND_BINDING, "source,vhost,destination,destination_type,routing_key,arguments"},
};

/* The first byte is always quoted, or a vhost named "detailed" would be taken for that route. */
static void add_requests(json_t *requests, const char *vhost)
{
    char *rest = evhttp_encode_uri(vhost + 1);
    for (size_t i = 0; i < COUNT_OF(listed_kinds); i++)
        batch_add(requests, EVHTTP_REQ_GET,
                  format_text("/api/%s/%%%02X%s?columns=%s", kinds[listed_kinds[i].kind].list,
                              (unsigned char)vhost[0], rest, listed_kinds[i].columns),
                  NULL);
    free(rest);
}

/* A new object whose keys are the vhosts in which `document` has topology. */
static json_t *vhosts_with_topology(const json_t *document)
{
    json_t *names = json_object();
    for (size_t i = 0; i < COUNT_OF(listed_kinds); i++) {
        const json_t *items = items_of(document, listed_kinds[i].kind);
        for (size_t j = 0; j < json_array_size(items); j++)
            json_object_set_new(
                names, json_string_value(json_object_get(json_array_get(items, j), "vhost")),
                json_true());
    }
    return names;
}

/* Lists the topology of the call's vhost, or of those that its body touches, or of all. Each is
 * asked for by name, because a list over all vhosts passes over one that is unavailable. */
static void list_topology(struct call *call, enum batch_mode mode, batch_done_fn *done)
{
    json_t *requests = json_array();
    json_t *touched = vhosts_with_topology(call->body);
    const json_t *vhosts = configuration_list(call->broker, "vhosts");
    for (size_t i = 0; i < json_array_size(vhosts); i++) {
        const char *name = json_string_value(json_object_get(json_array_get(vhosts, i), "name"));
        if (call->values[0] ? strcmp(name, call->values[0]) == 0
                            : !call->body || json_object_get(touched, name))
            add_requests(requests, name);
    }
    json_decref(touched);
    batch_run(call, requests, mode, done);
}

static void refuse_unlisted(struct call *call, const json_t *failed)
{
    const char *uri = json_string_value(json_object_get(failed, "uri"));
    char *path = evhttp_uridecode(uri, false, NULL);
    *strrchr(path, '?') = '\0';
    char *reason = format_text("cannot read %s: %s", path, batch_reason(failed));
    call_refuse(call, HTTP_SERVUNAVAIL, reason);
    free(reason);
    free(path);
}

/* A document of all that the server holds. */
static json_t *take_listing(const struct call *call, const json_t *requests)
{
    json_t *existing = json_copy(call->broker->configuration);
    for (size_t i = 0; i < COUNT_OF(listed_kinds); i++) {
        json_t *items = json_array();
        for (size_t j = i; j < json_array_size(requests); j += COUNT_OF(listed_kinds))
            json_array_extend(items, json_object_get(json_array_get(requests, j), "answer"));
        json_object_set_new(existing, kinds[listed_kinds[i].kind].list, items);
    }
    return existing;
}

static void export_listed(struct call *call, json_t *requests, const json_t *failed)
{
    (void)requests;
    if (failed)
        refuse_unlisted(call, failed);
    else
        call_reply_produced(call, export_create(call));
}

static bool check_findings(const struct review *review, struct problem *problem)
{
    for (size_t i = 0; i < json_array_size(review->findings); i++) {
        const json_t *finding = json_array_get(review->findings, i);
        if (bytes_are(json_bytes(finding, "verdict"), verdict_names[VERDICT_BLOCKS]))
            return problem_set(
                problem,
                "nothing was imported, for %zu blocking item(s); the first is %.*s '%.*s': %.*s",
                review->counts[VERDICT_BLOCKS], PRINT_BYTES(json_bytes(finding, "kind")),
                PRINT_BYTES(json_bytes(finding, "name")), PRINT_BYTES(json_bytes(finding, "note")));
    }
    return true;
}

static bool check_room(const struct review *review, enum kind kind, size_t count, size_t limit,
                       struct problem *problem)
{
    size_t added = json_array_size(items_of(review->to_put, kind));
    return !added || count + added <= limit ||
           problem_set(problem, "nothing was imported: it would make %zu %s, and --max-%s is %zu",
                       count + added, kinds[kind].list, kinds[kind].list, limit);
}

static bool check_limits(const struct broker *broker, const struct review *review,
                         struct problem *problem)
{
    const struct broker_limits *limits = &broker->limits;
    return check_room(review, KIND_EXCHANGE, declared_exchange_count(broker), limits->exchanges,
                      problem) &&
           check_room(review, KIND_QUEUE, broker->counts.queues, limits->queues, problem) &&
           check_room(review, KIND_BINDING, broker->counts.bindings, limits->bindings, problem);
}

/* The call's body, reviewed against what the server holds. */
struct appraisal {
    json_t *existing;
    json_t *skipped; /* NULL unless the call asks to skip */
    struct review review;
    bool is_fit;
    struct problem problem; /* why it is not fit to import */
};

static struct appraisal appraise(const struct call *call, const json_t *requests)
{
    json_t *existing = take_listing(call, requests);
    json_t *skipped = call_query_is_true(call, "skip-unsupported") ? json_array() : NULL;
    struct review review = skipped ? review_skipping(call->body, existing, call->values[0], skipped)
                                   : review_document(call->body, existing, call->values[0]);
    struct problem problem = {""};
    bool is_fit = check_findings(&review, &problem) &&
                  check_limits(call->broker, &review, &problem) &&
                  vhost_limits_check_queues(call->body, review.to_put, existing, &problem);
    return (struct appraisal){existing, skipped, review, is_fit, problem};
}

static void appraisal_free(struct appraisal *appraisal)
{
    json_decref(appraisal->skipped);
    review_free(&appraisal->review);
    json_decref(appraisal->existing);
}

static void import_listed(struct call *call, json_t *requests, const json_t *failed)
{
    if (failed) {
        refuse_unlisted(call, failed);
        return;
    }
    struct appraisal appraisal = appraise(call, requests);
    if (appraisal.is_fit) {
        review_warn_of_users(&appraisal.review);
        import_apply(call, plan_create(&appraisal.review, appraisal.existing, appraisal.skipped));
    } else {
        call_refuse(call, HTTP_BADREQUEST, appraisal.problem.text);
    }
    appraisal_free(&appraisal);
}

static void report_listed(struct call *call, json_t *requests, const json_t *failed)
{
    if (failed) {
        refuse_unlisted(call, failed);
        return;
    }
    struct appraisal appraisal = appraise(call, requests);
    json_t *report = review_report(&appraisal.review);
    json_object_set(report, "skipped", appraisal.skipped);
    json_object_set_new(report, "refusal",
                        appraisal.is_fit ? json_null()
                                         : json_from_bytes(bytes_of_text(appraisal.problem.text)));
    appraisal_free(&appraisal);
    call_reply(call, HTTP_OK, report);
}

static void get_definitions(struct call *call)
{
    list_topology(call, BATCH_READS_LISTS, export_listed);
}

static void post_definitions(struct call *call)
{
    list_topology(call, BATCH_STOPS_AT_FAILURE, import_listed);
}

static void check_definitions(struct call *call)
{
    list_topology(call, BATCH_STOPS_AT_FAILURE, report_listed);
}

/* The check has a path of its own: a server of an older release would ignore a parameter, and
 * import. */
const struct api_route definition_routes[] = {
    {EVHTTP_REQ_GET, "/api/definitions", TAG_ADMINISTRATOR, get_definitions},
    {EVHTTP_REQ_POST, "/api/definitions", TAG_ADMINISTRATOR, post_definitions},
    {EVHTTP_REQ_GET, "/api/definitions/{vhost}", TAG_ADMINISTRATOR, get_definitions},
    {EVHTTP_REQ_POST, "/api/definitions/{vhost}", TAG_ADMINISTRATOR, post_definitions},
    {EVHTTP_REQ_POST, "/api/definitions-check", TAG_ADMINISTRATOR, check_definitions},
    {EVHTTP_REQ_POST, "/api/definitions-check/{vhost}", TAG_ADMINISTRATOR, check_definitions},
    {0},
};
