#include "broker/queue/check.h"

#include <inttypes.h>
#include <stdlib.h>

#include "broker/queue/argument_table.h"
#include "broker/queue/interval.h"
#include "broker/queue/type_table.h"

#define INVALID "invalid arg '%s' for " RESOURCE

/* For an argument that is named x-queue-SOMETHING and has no fault of its own. */
static struct outcome unsupported(const struct subject *subject, const struct argument_spec *spec,
                                  struct field field)
{
    return refuse(REPLY_PRECONDITION_FAILED, INVALID ": \"unsupported queue %s '%s'\"",
                  spec->argument, PRINT_SUBJECT(subject), spec->argument + strlen("x-queue-"),
                  field_text(field).text);
}

static struct outcome check_integer(const struct subject *subject, const struct argument_spec *spec,
                                    struct field field)
{
    int64_t value;
    if (!field_to_integer(field, &value))
        return refuse(REPLY_PRECONDITION_FAILED, INVALID ": \"expected integer, got %s\"",
                      spec->argument, PRINT_SUBJECT(subject), field_type_name(field));
    if (value >= spec->least && value <= spec->most)
        return DONE;
    if (value > spec->most && spec->flags & WHOLE_FAULT)
        return refuse(REPLY_PRECONDITION_FAILED, "%s", spec->fault);
    if (value >= 0 && spec->most != UNLIMITED && !spec->fault)
        return unsupported(subject, spec, field);
    const char *fault = value < 0 ? "value_negative" : value == 0 ? "value_zero" : spec->fault;
    return refuse(REPLY_PRECONDITION_FAILED, INVALID ": {%s,%" PRId64 "}", spec->argument,
                  PRINT_SUBJECT(subject), fault, value);
}

static struct outcome check_value(const struct subject *subject, const struct argument_spec *spec,
                                  struct field field)
{
    if (spec->kind == VALUE_ANY || spec->flags & UNCHECKED_ARGUMENT)
        return DONE;
    if (spec->kind == VALUE_INTEGER)
        return check_integer(subject, spec, field);
    if (field.tag != (spec->kind == VALUE_BOOLEAN ? 't' : 'S'))
        return refuse(REPLY_PRECONDITION_FAILED, INVALID ": {unacceptable_type,%s}", spec->argument,
                      PRINT_SUBJECT(subject), field_type_name(field));
    int64_t interval;
    if (spec->kind == VALUE_INTERVAL
            ? interval_parse(field.value, &interval)
            : spec->kind != VALUE_WORD || word_index(field.value, spec->words) >= 0)
        return DONE;
    if (!spec->fault)
        return unsupported(subject, spec, field);
    return refuse(REPLY_PRECONDITION_FAILED, INVALID ": %s", spec->argument, PRINT_SUBJECT(subject),
                  spec->fault);
}

static bool counts_as_not_given(const struct argument_spec *spec, struct field field,
                                struct bytes arguments)
{
    int64_t value;
    return spec->flags & ZERO_WITH_RETRY_TYPE && field_to_integer(field, &value) && value == 0 &&
           table_find(arguments, "x-delayed-retry-type", &field);
}

const char *queue_argument_with_wrong_value(struct bytes arguments)
{
    const struct subject subject = {"queue", NO_BYTES, NO_BYTES};
    argument_specs_for_each (spec) {
        struct field field;
        if (!spec->argument || !table_find(arguments, spec->argument, &field) ||
            counts_as_not_given(spec, field, arguments))
            continue;
        struct outcome outcome = check_value(&subject, spec, field);
        free(outcome.text);
        if (outcome.code)
            return spec->argument;
    }
    return NULL;
}

static struct field type_of(struct bytes arguments)
{
    struct field field;
    if (table_find(arguments, "x-queue-type", &field))
        return field;
    return (struct field){'S', bytes_of_text(default_queue_type->name)};
}

static struct outcome check_type(const struct subject *subject, struct bytes arguments)
{
    const struct argument_spec *spec = argument_named("x-queue-type");
    struct field type = type_of(arguments);
    TRY(check_value(subject, spec, type));
    return queue_type_named(type.value) ? DONE : unsupported(subject, spec, type);
}

static struct outcome check_argument(const struct subject *subject,
                                     const struct queue_definition *definition,
                                     const struct argument_spec *spec)
{
    struct field field;
    if (!spec->argument || !table_find(definition->arguments, spec->argument, &field))
        return DONE;
    const struct queue_type *type = queue_type_of(definition->arguments);
    if (!(argument_types(spec, definition->arguments, false) & type->subject))
        return refuse(REPLY_PRECONDITION_FAILED, INVALID " of queue type rabbit_%s_queue",
                      spec->argument, PRINT_SUBJECT(subject), type->name);
    if (!counts_as_not_given(spec, field, definition->arguments))
        TRY(check_value(subject, spec, field));
    if (spec->flags & STORED_ONLY && (!definition->durable || definition->exclusive))
        return refuse(REPLY_PRECONDITION_FAILED,
                      INVALID ": only a durable queue that is not exclusive is in PgQue",
                      spec->argument, PRINT_SUBJECT(subject));
    return DONE;
}

static struct outcome check_dead_letters(const struct subject *subject, struct bytes arguments)
{
    const char *exchange = "x-dead-letter-exchange";
    const char *key = "x-dead-letter-routing-key";
    TRY(check_string_argument(subject, exchange, arguments));
    struct field field;
    if (table_find(arguments, key, &field) && !table_find(arguments, exchange, &field))
        return refuse(REPLY_PRECONDITION_FAILED, INVALID ": routing_key_but_no_dlx_defined", key,
                      PRINT_SUBJECT(subject));
    return DONE;
}

static struct outcome check_receipts(const struct subject *subject, struct bytes arguments)
{
    if (table_flag(arguments, RECEIPTS_ARGUMENT) &&
        bytes_are(table_string(arguments, "x-pgque-mode"), "shared"))
        return refuse(REPLY_PRECONDITION_FAILED, INVALID ": a shared queue cannot give receipts",
                      RECEIPTS_ARGUMENT, PRINT_SUBJECT(subject));
    return DONE;
}

static struct outcome check_string_lengths(const struct subject *subject, struct bytes arguments)
{
    argument_specs_for_each (spec)
        if (spec->argument && spec->kind == VALUE_SHORT_STRING &&
            table_string(arguments, spec->argument).size > UINT8_MAX)
            return refuse(REPLY_PRECONDITION_FAILED, INVALID ": longer than 255 bytes",
                          spec->argument, PRINT_SUBJECT(subject));
    return DONE;
}

struct outcome queue_definition_check(const struct subject *subject,
                                      const struct queue_definition *definition)
{
    TRY(check_type(subject, definition->arguments));
    argument_specs_for_each (spec)
        TRY(check_argument(subject, definition, spec));
    TRY(check_dead_letters(subject, definition->arguments));
    TRY(check_receipts(subject, definition->arguments));
    TRY(check_string_lengths(subject, definition->arguments));
    const struct queue_type *type = queue_type_of(definition->arguments);
    return type->check_definition ? type->check_definition(subject, definition) : DONE;
}

struct outcome queue_arguments_check_same(const struct subject *subject, struct bytes received,
                                          struct bytes current)
{
    const struct queue_type *type = queue_type_of(current);
    argument_specs_for_each (spec)
        if (spec->flags & MUST_MATCH && spec->types & type->subject)
            TRY(check_same_argument(subject, spec->argument, received, current));
    return check_same_field(subject, "x-queue-type", type_of(received), type_of(current));
}
