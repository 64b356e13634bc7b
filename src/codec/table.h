/* AMQP field tables and arrays, read where they lie. A table here is its entries, without the
 * length before them, and has passed table_check. */
#pragma once

#include "base/buffer.h"

struct field {
    char tag;
    struct bytes value; /* for S, x, F and A, without the length */
};

enum table_fault { TABLE_VALID, TABLE_TRUNCATED, TABLE_UNKNOWN_TAG, TABLE_TOO_DEEP };

/* Checks that each value lies within what holds it, and that at most `max_depth` tables and arrays
 * are nested, this one included. */
enum table_fault table_check(struct bytes table, unsigned max_depth);
const char *table_fault_text(enum table_fault fault);

/* These move the first item out of `rest`, and return false when there is none. */
bool table_next(struct bytes *rest, struct bytes *name, struct field *field);
bool array_next(struct bytes *rest, struct field *field);

/* Finds the first entry of that name. */
bool table_find(struct bytes table, const char *name, struct field *field);
bool table_find_bytes(struct bytes table, struct bytes name, struct field *field);

/* Each of these is false for a field of another kind. */
bool field_to_integer(struct field field, int64_t *value);
bool field_to_integer_or_digits(struct field field, int64_t *value); /* in a string */
bool field_to_float(struct field field, double *value);
bool field_is_string(struct field field);
bool field_is_true(struct field field);

/* The string under `name`, or no bytes. */
struct bytes table_string(struct bytes table, const char *name);

/* Whether it has the boolean true under `name`. */
bool table_flag(struct bytes table, const char *name);

/* For a client's or a server's properties. */
bool table_has_capability(struct bytes properties, const char *capability);

/* Equality as RabbitMQ sees it: the width of a number, and S against x, make no difference. */
bool fields_equivalent(struct field a, struct field b);

/* RabbitMQ's name for the field's type, as its errors give it. */
const char *field_type_name(struct field field);

void array_add(struct buffer *array, struct field field);
void table_add(struct buffer *table, struct bytes name, struct field field);
void table_add_string(struct buffer *table, const char *name, struct bytes value);
void table_add_boolean(struct buffer *table, const char *name, bool value);

/* `tag` is I, l or T. */
void table_add_integer(struct buffer *table, const char *name, char tag, int64_t value);

/* Starts a nested table (F) or array (A). End it by passing the result to buffer_end_length. */
size_t table_begin_nested(struct buffer *table, const char *name, char tag);

/* Adds the entries of `source` in order of name, so that equal tables have equal bytes. */
void table_add_sorted(struct buffer *table, struct bytes source);

/* Adds the entries of `source` but those named in `omitted`, which ends with NULL. */
void table_add_except(struct buffer *table, struct bytes source, const char *const *omitted);
