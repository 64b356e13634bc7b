#include "admin/http/sample_query.h"

#include <event2/http.h>
#include <inttypes.h>

#include "base/memory.h"
#include "base/timer.h"

enum { MOST_STEPS = 500 };

static const struct {
    const char *age;
    const char *step;
} names[SAMPLE_GROUP_COUNT] = {
    [SAMPLED_LENGTHS] = {"lengths_age", "lengths_incr"},
    [SAMPLED_MESSAGES] = {"msg_rates_age", "msg_rates_incr"},
    [SAMPLED_BYTES] = {"data_rates_age", "data_rates_incr"},
};

static bool read_seconds(const struct evkeyvalq *parameters, const char *name, int64_t *seconds)
{
    const char *text = evhttp_find_header(parameters, name);
    if (!text || !bytes_to_integer(bytes_of_text(text), seconds))
        return false;
    *seconds = greater(lesser(*seconds, INT32_MAX), INT32_MIN);
    return true;
}

bool sample_query_parse(struct sample_query *query, const struct evkeyvalq *parameters,
                        struct problem *problem)
{
    for (size_t group = 0; group < SAMPLE_GROUP_COUNT; group++) {
        int64_t age;
        int64_t step;
        if (!read_seconds(parameters, names[group].age, &age) ||
            !read_seconds(parameters, names[group].step, &step))
            continue;
        if (age <= 0 || step <= 0 || age / step > MOST_STEPS)
            return problem_set(problem, "Invalid range parameters: age %" PRId64 ", incr %" PRId64,
                               age, step);
        query->ranges[group] = (struct sample_range){age * 1000, step * 1000};
    }
    return true;
}

bool sample_query_asks(const struct sample_query *query)
{
    for (size_t group = 0; group < SAMPLE_GROUP_COUNT; group++)
        if (query->ranges[group].step)
            return true;
    return false;
}

void sample_query_write(const struct sample_query *query, struct buffer *out)
{
    for (size_t group = 0; group < SAMPLE_GROUP_COUNT; group++) {
        struct sample_range range = query->ranges[group];
        if (range.step)
            buffer_add_format(out, "&%s=%" PRId64 "&%s=%" PRId64, names[group].age,
                              range.age / 1000, names[group].step, range.step / 1000);
    }
}
