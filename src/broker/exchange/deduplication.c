/* The exchange type of RabbitMQ's deduplication plugin. It is a fanout, and the router sees to the
 * rest. */
#include "broker/exchange/route.h"

static struct outcome check_positive(struct bytes arguments, const char *name)
{
    struct field field;
    int64_t value;
    if (!table_find(arguments, name, &field) ||
        (field_to_integer_or_digits(field, &value) && value > 0))
        return DONE;
    return refuse(REPLY_PRECONDITION_FAILED,
                  "Invalid argument, '%s' must be an integer greater than 0", name);
}

static struct outcome check_arguments(const struct subject *subject, struct bytes arguments)
{
    (void)subject;
    TRY(check_positive(arguments, "x-cache-size"));
    TRY(check_positive(arguments, "x-cache-ttl"));
    struct field field;
    if (table_find(arguments, "x-cache-persistence", &field) && !bytes_are(field.value, "disk") &&
        !bytes_are(field.value, "memory"))
        return refuse(REPLY_PRECONDITION_FAILED,
                      "Invalid argument, 'x-cache-persistence' must be either 'disk' or 'memory'");
    return DONE;
}

const struct exchange_type deduplication_exchange = {.name = "x-message-deduplication",
                                                     .needs_plugin = true,
                                                     .match = route_reach_every_binding,
                                                     .check_arguments = check_arguments};
