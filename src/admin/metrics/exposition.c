#include "admin/metrics/exposition.h"

#include <inttypes.h>
#include <stdbool.h>
#include <string.h>

void expose_family(struct buffer *out, const char *name)
{
    bool is_counter = strcmp(strrchr(name, '_'), "_total") == 0;
    buffer_add_format(out, "# TYPE %s %s\n", name, is_counter ? "counter" : "gauge");
}

static void write_escaped(struct buffer *out, const char *text)
{
    for (; text && *text; text++) {
        if (strchr("\\\"\n", *text))
            buffer_add_u8(out, '\\');
        buffer_add_u8(out, *text == '\n' ? 'n' : (uint8_t)*text);
    }
}

void expose_sample(struct buffer *out, const char *name, json_t *labels, double value)
{
    buffer_add(out, bytes_of_text(name));
    char separator = '{';
    const char *label;
    json_t *text;
    json_object_foreach(labels, label, text)
    {
        buffer_add_format(out, "%c%s=\"", separator, label);
        write_escaped(out, json_string_value(text));
        buffer_add_u8(out, '"');
        separator = ',';
    }
    buffer_add_format(out, "%s %.15g\n", json_object_size(labels) ? "}" : "", value);
    json_decref(labels);
}

void expose(struct buffer *out, const char *name, json_t *labels, double value)
{
    expose_family(out, name);
    expose_sample(out, name, labels, value);
}

void expose_histogram(struct buffer *out, const char *name, const struct histogram *histogram,
                      double first_bound)
{
    buffer_add_format(out, "# TYPE %s histogram\n", name);
    uint64_t count = 0;
    for (size_t i = 0; i < HISTOGRAM_BOUNDS; i++) {
        count += histogram->counts[i];
        buffer_add_format(out, "%s_bucket{le=\"%g\"} %" PRIu64 "\n", name, first_bound * (1 << i),
                          count);
    }
    count += histogram->counts[HISTOGRAM_BOUNDS];
    buffer_add_format(out,
                      "%s_bucket{le=\"+Inf\"} %" PRIu64 "\n%s_sum %.15g\n%s_count %" PRIu64 "\n",
                      name, count, name, histogram->sum, name, count);
}
