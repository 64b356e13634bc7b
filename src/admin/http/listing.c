#include "admin/http/listing.h"

#include "admin/http/columns.h"
#include "admin/http/scheduler.h"
#include "base/pattern.h"
#include "broker/broker.h"
#include "codec/json.h"

enum { DEFAULT_PAGE_SIZE = 100, MOST_PAGE_SIZE = 500 };

struct listing {
    struct rows rows;
    struct free_log_reader freed;
    json_t *array; /* these two own what rows point to, if the broker does not */
    struct texts texts;
    add_samples_fn *add_samples; /* or NULL */
    struct sample_query samples;

    /* While rows are selected. */
    struct task task;
    struct call *call;
    struct pattern *pattern;
    bool takes_all; /* in the order in which they were added */
    size_t next_text;
    const char *text_at;
    int64_t total;

    /* While they are written. */
    struct producer producer;
    json_t *columns;
    struct buffer head; /* what comes before the array, until it is written */
    int64_t page;       /* 0 for none */
    int64_t page_size;
    int64_t filtered;
    int64_t to_skip;
    int64_t written;
};

static void destroy(struct producer *producer)
{
    struct listing *listing = CONTAINER_OF(producer, struct listing, producer);
    rows_free(&listing->rows);
    free_log_close(&listing->freed);
    json_decref(listing->array);
    texts_free(&listing->texts);
    pattern_free(listing->pattern);
    json_decref(listing->columns);
    buffer_free(&listing->head);
    free(listing);
}

/* NULL if its object has gone. */
static json_t *describe_row(const struct listing *listing, struct list_row row, bool with_samples)
{
    if (free_log_has(&listing->freed, row.object))
        return NULL;
    json_t *item = row.describe(row.object);
    if (with_samples && listing->add_samples)
        listing->add_samples(item, row.object, &listing->samples);
    return item;
}

static int64_t page_count(const struct listing *listing)
{
    return (listing->filtered + listing->page_size - 1) / listing->page_size;
}

static void write_end(const struct listing *listing, struct buffer *out)
{
    buffer_add(out, listing->takes_all ? BYTES("]}") : BYTES("]"));
    if (!listing->page)
        return;
    json_t *counts =
        json_pack("{s:I, s:I, s:I, s:I, s:I, s:I}", "filtered_count", (json_int_t)listing->filtered,
                  "item_count", (json_int_t)listing->written, "page", (json_int_t)listing->page,
                  "page_count", (json_int_t)page_count(listing), "page_size",
                  (json_int_t)listing->page_size, "total_count", (json_int_t)listing->total);
    size_t brace = out->size;
    text_add_json(out, counts);
    out->data[brace] = ',';
    json_decref(counts);
}

static void write_row(struct listing *listing, struct list_row row, struct buffer *out)
{
    json_t *item = describe_row(listing, row, true);
    if (!item)
        return;
    if (listing->written++)
        buffer_add_u8(out, ',');
    json_t *kept = columns_keep(listing->columns, item);
    text_add_json(out, kept);
    json_decref(kept);
    json_decref(item);
}

static bool produce(struct producer *producer, struct buffer *out)
{
    struct listing *listing = CONTAINER_OF(producer, struct listing, producer);
    buffer_add(out, buffer_bytes(&listing->head));
    buffer_free(&listing->head);
    struct list_row row;
    if ((listing->page && listing->written == listing->page_size) ||
        !rows_pop(&listing->rows, &row)) {
        write_end(listing, out);
        return false;
    }
    if (listing->to_skip)
        listing->to_skip--;
    else
        write_row(listing, row, out);
    return true;
}

static void refuse_listing(struct listing *listing, const char *error, const char *reason)
{
    call_refuse_as(listing->call, HTTP_BADREQUEST, error, reason);
    destroy(&listing->producer);
}

static void end_selection(struct listing *listing)
{
    task_end(&listing->task);
    listing->filtered = (int64_t)listing->rows.selected;
    if (listing->page > 1 && listing->page > page_count(listing)) {
        refuse_listing(listing, "page_out_of_range", "Page out of range");
        return;
    }
    listing->to_skip = listing->page ? (listing->page - 1) * listing->page_size : 0;
    buffer_add(&listing->head, listing->page ? BYTES("{\"items\":[") : BYTES("["));
    call_reply_produced(listing->call, &listing->producer);
}

static bool is_wanted(const struct listing *listing, const json_t *item)
{
    struct bytes name = json_bytes(item, "name");
    return listing->pattern
               ? pattern_matches(listing->pattern, name)
               : strcasestr((const char *)name.data, call_query(listing->call, "name")) != NULL;
}

/* Takes over `item`, which is NULL if the row's object has gone. */
static void consider(struct listing *listing, struct list_row row, json_t *item)
{
    listing->total += item != NULL;
    if (item && is_wanted(listing, item))
        rows_select(&listing->rows, row, item, call_query(listing->call, "sort"));
    json_decref(item);
}

static json_t *describe_text(void *text)
{
    return text_parse(text, NULL);
}

/* Adds a row for the next item of the texts, and returns that item. NULL after the last. */
static json_t *add_from_texts(struct listing *listing)
{
    const char *start;
    while (!(start = text_next_item(listing->text_at))) {
        if (listing->next_text == listing->texts.count)
            return NULL;
        listing->text_at = (const char *)listing->texts.all[listing->next_text++].data;
    }
    rows_add(&listing->rows, (void *)start, describe_text);
    return text_parse(start, &listing->text_at);
}

static bool sorts_by_details(const struct listing *listing)
{
    return strstr(call_query(listing->call, "sort"), "_details.") != NULL;
}

static void select_next(struct task *task)
{
    struct listing *listing = CONTAINER_OF(task, struct listing, task);
    json_t *parsed = add_from_texts(listing);
    struct list_row row;
    if (!rows_examine(&listing->rows, &row))
        end_selection(listing);
    else if (listing->takes_all)
        rows_select(&listing->rows, row, NULL, "");
    else
        consider(listing, row,
                 parsed ? parsed : describe_row(listing, row, sorts_by_details(listing)));
}

struct listing *listing_create(struct call *call)
{
    struct listing *listing = allocate(sizeof *listing);
    *listing = (struct listing){.call = call,
                                .producer = {.produce = produce, .destroy = destroy},
                                .columns = call_columns(call),
                                .page_size = DEFAULT_PAGE_SIZE};
    free_log_open(&call->broker->freed, &listing->freed);
    return listing;
}

void listing_add(struct listing *listing, void *object, describe_fn *describe)
{
    rows_add(&listing->rows, object, describe);
}

void listing_set_samples(struct listing *listing, add_samples_fn *add)
{
    listing->add_samples = add;
    listing->samples = listing->call->samples;
}

static bool read_pattern(struct listing *listing, struct problem *problem)
{
    if (!call_query_is_true(listing->call, "use_regex"))
        return true;
    char *caseless = format_text("(?i)%s", call_query(listing->call, "name"));
    listing->pattern = pattern_compile(bytes_of_text(caseless), problem);
    free(caseless);
    return listing->pattern != NULL;
}

static bool read_page(struct listing *listing)
{
    struct bytes page = bytes_of_text(call_query(listing->call, "page"));
    struct bytes size = bytes_of_text(call_query(listing->call, "page_size"));
    return !page.size || (bytes_to_integer(page, &listing->page) && listing->page >= 1 &&
                          (!size.size || bytes_to_integer(size, &listing->page_size)) &&
                          listing->page_size >= 1 && listing->page_size <= MOST_PAGE_SIZE);
}

void listing_reply(struct listing *listing)
{
    struct problem problem;
    listing->rows.is_reversed = call_query_is_true(listing->call, "sort_reverse");
    if (!read_pattern(listing, &problem))
        refuse_listing(listing, "bad_request", problem.text);
    else if (!read_page(listing))
        refuse_listing(listing, "invalid_pagination_parameters",
                       "page is a number from 1, and page_size one from 1 to 500");
    else
        task_start(listing->call->api->scheduler, &listing->task, select_next);
}

void listing_reply_within(struct listing *listing, json_t *item, const char *key)
{
    json_t *tree = listing->columns;
    json_t *inner = json_is_object(tree) ? json_object_get(tree, key) : tree;
    if (!inner) {
        call_reply_found(listing->call, item);
        destroy(&listing->producer);
        return;
    }
    json_object_set_new(item, key, json_array());
    json_t *kept = columns_keep(tree, item);
    text_add_json(&listing->head, kept);
    listing->head.size -= strlen("[]}");
    listing->columns = json_incref(inner);
    listing->takes_all = true;
    json_decref(kept);
    json_decref(item);
    json_decref(tree);
    task_start(listing->call->api->scheduler, &listing->task, select_next);
}

static json_t *describe_json(void *item)
{
    return json_incref(item);
}

void call_reply_list(struct call *call, json_t *items)
{
    struct listing *listing = listing_create(call);
    listing->array = items;
    for (size_t i = 0; i < json_array_size(items); i++)
        listing_add(listing, json_array_get(items, i), describe_json);
    listing_reply(listing);
}

void call_reply_joined(struct call *call)
{
    struct listing *listing = listing_create(call);
    listing->texts = call->texts;
    call->texts = (struct texts){0};
    listing_reply(listing);
}

void listing_write_query_for_parts(const struct call *call, struct buffer *out)
{
    if (!*call_query(call, "columns"))
        return;
    char *columns = evhttp_encode_uri(call_query(call, "columns"));
    char *sort = evhttp_encode_uri(call_query(call, "sort"));
    buffer_add_format(out, "&columns=%s,%s,vhost,name", columns, sort);
    free(columns);
    free(sort);
}
