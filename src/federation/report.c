#include "federation/report.h"

#include <inttypes.h>
#include <time.h>

#include "broker/session/event.h"

const char *const link_status_names[LINK_STATUS_COUNT] = {"starting", "running", "error"};

/* The same on every server, and after a restart. */
static json_t *id_of(const char *type, const struct link_ends *ends,
                     const struct upstream *upstream)
{
    const struct bytes parts[] = {ends->downstream.vhost, bytes_of_text(type), ends->name,
                                  upstream->name, upstream->source};
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        hash = hash_bytes((const uint64_t[2]){hash}, parts[i]);
    return json_sprintf("%08" PRIx32, (uint32_t)hash);
}

struct link_report link_report_create(const char *type, const struct link_ends *ends,
                                      const struct upstream *upstream)
{
    json_t *identity =
        json_pack("{s:o, s+:o, s:s, s:o, s:o, s:o}", type, json_from_bytes(ends->name), "upstream_",
                  type, json_from_bytes(upstream->source), "type", type, "vhost",
                  json_from_bytes(ends->downstream.vhost), "upstream",
                  json_from_bytes(upstream->name), "id", id_of(type, ends, upstream));
    if (strcmp(type, "queue") == 0)
        json_object_set_new(identity, "consumer_tag", json_from_bytes(upstream->consumer_tag));
    return (struct link_report){.identity = identity};
}

void link_report_free(struct link_report *report)
{
    json_decref(report->identity);
    free(report->error);
}

void link_report_enter(struct link_report *report, struct broker *broker, struct bytes uri,
                       enum link_status status, const char *error)
{
    report->status = status;
    report->since = clock_wall_time(&broker->clock);
    free(report->error);
    report->error = error ? format_text("%s", error) : NULL;
    if (events_are_wanted(broker))
        event_publish(broker, "federation.link.status", link_report_describe(report, uri));
}

void link_report_removal(const struct link_report *report, struct broker *broker)
{
    if (events_are_wanted(broker))
        event_publish(broker, "federation.link.removed", json_copy(report->identity));
}

json_t *link_report_describe(const struct link_report *report, struct bytes uri)
{
    struct tm parts;
    char timestamp[32];
    strftime(timestamp, sizeof timestamp, "%F %T",
             gmtime_r(&(time_t){report->since / 1000}, &parts));
    json_t *item = json_copy(report->identity);
    json_object_update_new(item,
                           json_pack("{s:s, s:o, s:s}", "status", link_status_names[report->status],
                                     "uri", json_from_bytes(uri), "timestamp", timestamp));
    if (report->error)
        json_object_set_new(item, "error", json_from_bytes(bytes_of_text(report->error)));
    if (report->warning)
        json_object_set_new(item, "warning", json_string(report->warning));
    return item;
}
