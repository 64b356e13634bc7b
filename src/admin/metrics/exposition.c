#include "admin/metrics/exposition.h"

#include <inttypes.h>
#include <stdbool.h>
#include <string.h>

static ssize_t write_to_buffer(void *out, const char *data, size_t size)
{
    buffer_add(out, bytes_at(data, size));
    return (ssize_t)size;
}

FILE *exposition_open(struct buffer *out)
{
    return fopencookie(out, "w", (cookie_io_functions_t){.write = write_to_buffer});
}

void expose_family(FILE *out, const char *name)
{
    bool is_counter = strcmp(strrchr(name, '_'), "_total") == 0;
    fprintf(out, "# TYPE %s %s\n", name, is_counter ? "counter" : "gauge");
}

static void write_escaped(FILE *out, const char *text)
{
    for (; text && *text; text++) {
        if (strchr("\\\"\n", *text))
            fputc('\\', out);
        fputc(*text == '\n' ? 'n' : *text, out);
    }
}

void expose_sample(FILE *out, const char *name, json_t *labels, double value)
{
    fputs(name, out);
    char separator = '{';
    const char *label;
    json_t *text;
    json_object_foreach(labels, label, text)
    {
        fprintf(out, "%c%s=\"", separator, label);
        write_escaped(out, json_string_value(text));
        fputc('"', out);
        separator = ',';
    }
    fprintf(out, "%s %.15g\n", json_object_size(labels) ? "}" : "", value);
    json_decref(labels);
}

void expose(FILE *out, const char *name, json_t *labels, double value)
{
    expose_family(out, name);
    expose_sample(out, name, labels, value);
}

void expose_histogram(FILE *out, const char *name, const struct histogram *histogram,
                      double first_bound)
{
    fprintf(out, "# TYPE %s histogram\n", name);
    uint64_t count = 0;
    for (size_t i = 0; i < HISTOGRAM_BOUNDS; i++) {
        count += histogram->counts[i];
        fprintf(out, "%s_bucket{le=\"%g\"} %" PRIu64 "\n", name, first_bound * (1 << i), count);
    }
    count += histogram->counts[HISTOGRAM_BOUNDS];
    fprintf(out, "%s_bucket{le=\"+Inf\"} %" PRIu64 "\n%s_sum %.15g\n%s_count %" PRIu64 "\n", name,
            count, name, histogram->sum, name, count);
}
