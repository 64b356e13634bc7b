#include "store/fake_results.h"

#include "base/memory.h"

struct fake_result result_create(int columns)
{
    PGresAttDesc attributes[MAX_PARAMETERS];
    for (int i = 0; i < columns; i++)
        attributes[i] = (PGresAttDesc){.name = (char *)"", .format = 1};
    PGresult *result = PQmakeEmptyPGresult(NULL, PGRES_TUPLES_OK);
    PQsetResultAttrs(result, columns, attributes);
    return (struct fake_result){result, 0};
}

void result_add_bytes(struct fake_result *result, struct bytes value)
{
    int columns = PQnfields(result->result);
    PQsetvalue(result->result, result->values / columns, result->values % columns,
               value.size ? (char *)value.data : "", (int)value.size);
    result->values++;
}

void result_add_integer(struct fake_result *result, int64_t value)
{
    uint8_t number[sizeof value];
    write_u64(number, (uint64_t)value);
    result_add_bytes(result, bytes_at(number, sizeof number));
}

void result_add_set(struct fake_result *result, const struct range_set *set)
{
    char *text = set_to_text(set);
    result_add_bytes(result, bytes_of_text(text));
    free(text);
}

void result_add_integers(struct fake_result *result, struct array *array)
{
    struct parameters encoded = {0};
    parameter_integers(&encoded, array);
    result_add_bytes(result, bytes_at(encoded.values[0], (size_t)encoded.lengths[0]));
    parameters_free(&encoded);
}
