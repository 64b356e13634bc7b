#include "broker/exchange/type_table.h"

static struct outcome delayed_check_arguments(const struct subject *subject, struct bytes arguments)
{
    struct field name;
    if (!table_find(arguments, "x-delayed-type", &name) || !field_is_string(name))
        return refuse(REPLY_PRECONDITION_FAILED,
                      "Invalid argument, 'x-delayed-type' must be an existing exchange type");
    const struct exchange_type *type = exchange_type_named(name.value);
    if (type == &delayed_exchange)
        return refuse(REPLY_PRECONDITION_FAILED,
                      "Invalid argument, 'x-delayed-message' can't be used for 'x-delayed-type'");
    if (!type)
        return unknown_exchange_type(name.value);
    return type->check_arguments ? type->check_arguments(subject, arguments) : DONE;
}

const struct exchange_type delayed_exchange = {
    .name = "x-delayed-message", .needs_plugin = true, .check_arguments = delayed_check_arguments};

const struct exchange_type *const exchange_types[] = {
    &direct_exchange,
    &fanout_exchange,
    &headers_exchange,
    &topic_exchange,
    &hash_exchange,
    &delayed_exchange,
    &random_exchange,
    &local_random_exchange,
    &modulus_hash_exchange,
    &history_exchange,
    &federation_upstream_exchange,
    &deduplication_exchange,
};

const size_t exchange_type_count = COUNT_OF(exchange_types);

const struct exchange_type *exchange_type_named(struct bytes name)
{
    for (size_t i = 0; i < exchange_type_count; i++)
        if (bytes_are(name, exchange_types[i]->name))
            return exchange_types[i];
    return NULL;
}

const struct exchange_type *exchange_matcher_for(struct bytes type, struct bytes arguments)
{
    const struct exchange_type *matcher = exchange_type_named(type);
    if (matcher == &delayed_exchange)
        matcher = exchange_type_named(table_string(arguments, "x-delayed-type"));
    return matcher == &delayed_exchange ? NULL : matcher;
}

struct outcome unknown_exchange_type(struct bytes name)
{
    return refuse(REPLY_PRECONDITION_FAILED, "%s exchange type '%.*s'",
                  name.size ? "unknown" : "invalid", PRINT_BYTES(name));
}
