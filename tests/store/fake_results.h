/* Results in libpq's own struct, made without a server. */
#pragma once

#include "store/pg/values.h"

/* Values fill the rows from left to right. */
struct fake_result {
    PGresult *result;
    int values;
};

struct fake_result result_create(int columns);

void result_add_bytes(struct fake_result *result, struct bytes value);
void result_add_integer(struct fake_result *result, int64_t value);
void result_add_set(struct fake_result *result, const struct range_set *set);

/* Takes over the array. */
void result_add_integers(struct fake_result *result, struct array *array);
