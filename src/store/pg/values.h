/* Parameters and results, in PostgreSQL's binary format. Sets of ids travel as the text of an
 * int8multirange. */
#pragma once

#include <libpq-fe.h>

#include "base/buffer.h"
#include "base/range_set.h"

enum { MAX_PARAMETERS = 13 };

extern const int binary_formats[MAX_PARAMETERS];

/* All zero is an empty list. Sending it frees it. */
struct parameters {
    int count;
    const char *values[MAX_PARAMETERS];
    int lengths[MAX_PARAMETERS];
    void *owned[MAX_PARAMETERS];
    uint8_t numbers[MAX_PARAMETERS][8];
};

/* Borrows `value`, which may be text, bytea or a one-byte boolean. */
void parameter_bytes(struct parameters *parameters, struct bytes value);
void parameter_integer(struct parameters *parameters, int64_t value);
void parameter_time(struct parameters *parameters, int64_t milliseconds);
void parameter_set(struct parameters *parameters, const struct range_set *set);

/* Takes over `block`, which came from malloc. NULL is a null. */
void parameter_owned(struct parameters *parameters, void *block, size_t size);
void parameter_owned_text(struct parameters *parameters, char *text); /* likewise */

void parameters_free(struct parameters *parameters);

/* An array of text, bytea or bigint under construction. All zero is an empty one. */
struct array {
    struct buffer encoded;
    uint32_t count;
};

void array_add_text(struct array *array, struct bytes text);
void array_add_integer(struct array *array, int64_t value);

/* Adds nulls until the array has `count` items. */
void array_pad(struct array *array, uint32_t count);

/* Begins a text item, which is added to array->encoded and ended with buffer_end_length. */
size_t array_begin_item(struct array *array);

/* These take over the array. */
void parameter_texts(struct parameters *parameters, struct array *array);
void parameter_blobs(struct parameters *parameters, struct array *array);
void parameter_integers(struct parameters *parameters, struct array *array);
void parameter_row_ids(struct parameters *parameters, struct array *array); /* each of 6 bytes */

/* One row of a result, read from left to right. A null reads as 0, false or nothing. */
struct row {
    const PGresult *result;
    int index;
    int column;
};

static inline struct row row_of(const PGresult *result, int index)
{
    return (struct row){result, index, 0};
}

/* Has a NUL after it. */
struct bytes row_bytes(struct row *row);
int64_t row_integer(struct row *row);
int64_t row_time(struct row *row);
int64_t row_exact_time(struct row *row); /* in microseconds */
void row_set(struct row *row, struct range_set *set);

static inline bool row_boolean(struct row *row)
{
    return row_integer(row) != 0;
}

static inline const char *row_text(struct row *row)
{
    return (const char *)row_bytes(row).data;
}

/* A bigint[] without nulls, read where it lies. */
struct integers {
    const uint8_t *items;
    size_t count;
};

struct integers row_integers(struct row *row);

static inline int64_t integer_at(struct integers integers, size_t index)
{
    return (int64_t)read_u64(integers.items + index * 12 + 4);
}

/* The caller frees it. */
char *set_to_text(const struct range_set *set);
void set_from_text(struct range_set *set, const char *text);
