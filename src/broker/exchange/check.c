#include "broker/exchange/check.h"

#include "broker/exchange/type_table.h"

struct outcome exchange_arguments_check(const struct subject *subject,
                                        const struct exchange_definition *definition)
{
    const struct exchange_type *type = exchange_type_named(definition->type);
    TRY(check_string_argument(subject, "alternate-exchange", definition->arguments));
    return type->check_arguments ? type->check_arguments(subject, definition->arguments) : DONE;
}

struct outcome exchange_definition_check_same(const struct subject *subject,
                                              const struct exchange_definition *received,
                                              const struct exchange_definition *current)
{
    const struct exchange_type *type = exchange_type_named(current->type);
    TRY(check_same_word(subject, "type", received->type, type->name));
    TRY(check_same_flag(subject, "durable", received->durable, current->durable));
    TRY(check_same_flag(subject, "auto_delete", received->auto_delete, current->auto_delete));
    TRY(check_same_flag(subject, "internal", received->internal, current->internal));
    if (type->fixed_argument)
        TRY(check_same_argument(subject, type->fixed_argument, received->arguments,
                                current->arguments));
    return check_same_argument(subject, "alternate-exchange", received->arguments,
                               current->arguments);
}
