/* A link as the HTTP API and amq.rabbitmq.event tell of it, with RabbitMQ's keys. */
#pragma once

#include "federation/hop_headers.h"
#include "federation/upstream.h"

enum link_status { LINK_STARTING, LINK_RUNNING, LINK_ERROR, LINK_STATUS_COUNT };

extern const char *const link_status_names[LINK_STATUS_COUNT];

struct link_report {
    json_t *identity; /* the keys that never change, `id` among them */
    enum link_status status;
    int64_t since; /* on the wall clock */
    char *error;   /* with LINK_ERROR */
    const char *warning;
};

/* `type` is "exchange" or "queue". */
struct link_report link_report_create(const char *type, const struct link_ends *ends,
                                      const struct upstream *upstream);
void link_report_free(struct link_report *report);

/* Publishes federation.link.status. `error` may be NULL. */
void link_report_enter(struct link_report *report, struct broker *broker, struct bytes uri,
                       enum link_status status, const char *error);

/* Publishes federation.link.removed. */
void link_report_removal(const struct link_report *report, struct broker *broker);

/* A new object. */
json_t *link_report_describe(const struct link_report *report, struct bytes uri);
