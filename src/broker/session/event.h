/* What amq.rabbitmq.event publishes: a routing key and headers, as RabbitMQ's plugin has them. */
#pragma once

#include "broker/exchange/exchange.h"
#include "codec/json.h"

#define EVENT_EXCHANGE "amq.rabbitmq.event"
#define BY_THE_SERVER BYTES("rmq-internal")

/* Ask before making an event. */
static inline bool events_are_wanted(const struct broker *broker)
{
    const struct exchange *exchange = broker->events.outbox.exchange;
    return exchange ? map_count(&exchange->bindings) > 0 : broker->events.are_wanted_elsewhere;
}

/* Takes over `headers`. */
void event_publish(struct broker *broker, const char *key, json_t *headers);

/* The same, with the user who caused it. */
void event_publish_by(struct broker *broker, const char *key, json_t *headers, struct bytes user);

/* A header's value with exactly these bytes. */
json_t *event_text(struct bytes text);

/* A table as RabbitMQ puts it in an event: an array with each entry printed as an Erlang term. */
json_t *event_table(struct bytes table);

/* Publishes the alarms that have begun or ended since the last call. */
void events_review_alarms(struct broker *broker);
