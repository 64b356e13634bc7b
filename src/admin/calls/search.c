#include "admin/calls/search.h"

#include "admin/calls/access.h"
#include "admin/calls/continuation.h"
#include "admin/calls/queue_scan.h"
#include "admin/views/message_json.h"

enum {
    MOST_SEARCHES = 64,
    SEARCH_MS = 4000,   /* after which a listing ends at its next rest */
    GIVE_UP_MS = 30000, /* for one that does not come to rest, and for a body */
    MOST_PAGE_BYTES = 16 << 20,
    MEMORY_SHARE = 16, /* of the limit, for the pages of all searches */
    TEXT_GROWTH = 3,   /* a body is in a page twice, once as base64 */
};

enum search_kind { SEARCH_QUEUE, SEARCH_VHOST, SEARCH_BODY };

struct search {
    struct task task;
    struct call *call;
    enum search_kind kind;
    struct search_request request;
    int64_t started_at;
    size_t most_bytes;

    struct queue **queues; /* retained */
    size_t queue_count;
    size_t at;
    struct search_place start; /* in the queue `at` */
    struct queue_scan *scan;   /* of that queue, or NULL */

    struct buffer page;
    size_t found;
};

/* Frees the search, and returns its call for the caller to answer. */
static struct call *end(struct search *search)
{
    struct call *call = search->call;
    task_end(&search->task);
    if (search->scan)
        queue_scan_close(search->scan);
    for (size_t i = 0; i < search->queue_count; i++)
        queue_release(search->queues[i]);
    free(search->queues);
    free(search->start.detail);
    message_filter_free(&search->request.filter);
    buffer_free(&search->page);
    free(search);
    return call;
}

/* `place` is in the queue `at`, or NULL if nothing is left to look at. */
static void reply_with_page(struct search *search, const struct search_place *place)
{
    if (place)
        search->call->head.continuation = continuation_format(
            place,
            search->kind == SEARCH_VHOST ? search->queues[search->at]->target.name : NO_BYTES);
    buffer_add(&search->page, search->found ? BYTES("]") : BYTES("[]"));
    struct producer *producer = producer_of_text(&search->page);
    call_reply_produced(end(search), producer);
}

static void release_message(void *message)
{
    message_release(message);
}

static void reply_with_body(struct search *search, const struct listed_message *listed)
{
    if (listed->omitted_bytes) {
        call_refuse(end(search), HTTP_SERVUNAVAIL,
                    "the body is too large for the memory that is free");
        return;
    }
    struct message *message = message_retain((struct message *)listed->message);
    search->call->head.is_download = true;
    call_reply_produced(end(search),
                        producer_of_bytes(message_body(message), release_message, message));
}

static void add_to_page(struct search *search, const struct listed_message *listed)
{
    json_t *item = json_from_listed(listed, search->request.body_bytes);
    if (search->kind == SEARCH_VHOST)
        json_object_set_new(item, "queue",
                            json_from_bytes(search->queues[search->at]->target.name));
    buffer_add_u8(&search->page, search->found++ ? ',' : '[');
    text_add_json(&search->page, item);
    json_decref(item);
}

static bool has_run_for(const struct search *search, int64_t milliseconds)
{
    return search->call->broker->clock.now - search->started_at >= milliseconds;
}

static bool must_stop(const struct search *search)
{
    return search->kind != SEARCH_BODY &&
           (search->found >= search->request.count || search->page.size >= search->most_bytes ||
            has_run_for(search, SEARCH_MS));
}

/* A body stays in memory until its reader has taken it, and should not block publishers. */
static size_t largest_download(const struct queue *queue)
{
    const struct meter *meter = &queue->broker->meter;
    int64_t spare = (int64_t)(queue->broker->limits.memory / 4 * 3) - (int64_t)meter->used;
    return memory_is_tight(meter) ? (size_t)greater(spare, LISTED_BODY_BYTES)
                                  : storage_largest_read(queue);
}

static struct search_room room_of(const struct search *search)
{
    size_t used = search->page.size < search->most_bytes ? search->page.size : search->most_bytes;
    return (struct search_room){.count = search->request.count - search->found,
                                .bytes = (search->most_bytes - used) / TEXT_GROWTH,
                                .body_bytes = search->kind == SEARCH_BODY
                                                  ? largest_download(search->queues[search->at])
                                                  : search->request.body_bytes};
}

static void go_to_next_queue(struct search *search)
{
    if (search->scan)
        queue_scan_close(search->scan);
    search->scan = NULL;
    free(search->start.detail);
    search->start = (struct search_place){0};
    search->at++;
}

static void fail(struct search *search)
{
    bool is_bad_place;
    const char *failure = queue_scan_failure(search->scan, &is_bad_place);
    char *reason =
        format_text("%s%s", is_bad_place ? "cannot go on from this value of after: " : "", failure);
    call_refuse(end(search), is_bad_place ? HTTP_BADREQUEST : HTTP_SERVUNAVAIL, reason);
    free(reason);
}

static void scan_on(struct search *search)
{
    struct listed_message listed;
    enum scan_step step = queue_scan_next(search->scan, room_of(search), &listed);
    if (step == SCAN_FOUND && search->kind == SEARCH_BODY)
        reply_with_body(search, &listed);
    else if (step == SCAN_FOUND)
        add_to_page(search, &listed);
    else if (step == SCAN_RESTS && must_stop(search))
        reply_with_page(search, queue_scan_place(search->scan));
    else if (step == SCAN_WAITS)
        task_pause(&search->task);
    else if (step == SCAN_END)
        go_to_next_queue(search);
    else if (step == SCAN_FAILED)
        fail(search);
}

static void begin_queue(struct search *search)
{
    struct queue *queue = search->queues[search->at];
    if (search->at > 0 && must_stop(search))
        reply_with_page(search, &search->start);
    else if (queue->deleted || (search->kind == SEARCH_VHOST &&
                                !call_may_access(search->call, ACCESS_READ, queue->target.name)))
        go_to_next_queue(search);
    else
        search->scan =
            queue_scan_open(queue, &search->request.filter, &search->start, &search->task);
}

static void take_step(struct task *task)
{
    struct search *search = CONTAINER_OF(task, struct search, task);
    if (scheduler_is_stopping(task->scheduler) || !call_vhost(search->call))
        call_refuse(end(search), HTTP_SERVUNAVAIL, "the vhost is no longer served here");
    else if (has_run_for(search, GIVE_UP_MS))
        call_refuse(end(search), HTTP_SERVUNAVAIL, "gave up waiting for PostgreSQL");
    else if (search->scan)
        scan_on(search);
    else if (search->at < search->queue_count)
        begin_queue(search);
    else if (search->kind == SEARCH_BODY)
        call_refuse(end(search), HTTP_NOTFOUND, "the queue has no message with that id");
    else
        reply_with_page(search, NULL);
}

/* NULL after answering. Fills `first_queue` from the request's continuation. */
static struct search *start(struct call *call, enum search_kind kind, struct search_request request,
                            struct buffer *first_queue)
{
    struct search *search = allocate(sizeof *search);
    *search = (struct search){
        .call = call, .kind = kind, .request = request, .started_at = call->broker->clock.now};
    task_start(call->api->scheduler, &search->task, take_step);
    size_t searches = scheduler_count(call->api->scheduler, take_step);
    search->most_bytes = (size_t)lesser(
        MOST_PAGE_BYTES, (int64_t)(call->broker->limits.memory / MEMORY_SHARE / searches));
    if (request.after && (!continuation_parse(request.after, &search->start, first_queue) ||
                          (first_queue->size > 0) != (kind == SEARCH_VHOST)))
        call_refuse(end(search), HTTP_BADREQUEST,
                    kind == SEARCH_VHOST
                        ? "after is the X-Pgque-After of an earlier answer"
                        : "after is a message's id, or the X-Pgque-After of an earlier answer");
    else if (searches > MOST_SEARCHES)
        call_refuse(end(search), HTTP_SERVUNAVAIL, "too many searches are under way");
    else
        return search;
    return NULL;
}

static void start_in_queue(struct call *call, enum search_kind kind, struct queue *queue,
                           struct search_request request)
{
    struct buffer first_queue = {0};
    struct search *search = start(call, kind, request, &first_queue);
    buffer_free(&first_queue);
    if (search) {
        search->queues = allocate(sizeof(struct queue *));
        search->queues[search->queue_count++] = queue_retain(queue);
    }
}

void search_queue(struct call *call, struct queue *queue, struct search_request request)
{
    start_in_queue(call, SEARCH_QUEUE, queue, request);
}

void search_for_body(struct call *call, struct queue *queue, struct search_request request)
{
    start_in_queue(call, SEARCH_BODY, queue, request);
}

static int compare_names(const void *one, const void *other)
{
    return bytes_compare((*(struct queue *const *)one)->target.name,
                         (*(struct queue *const *)other)->target.name);
}

/* An exclusive queue is its connection's alone. */
static void add_queues(struct search *search, const struct vhost *vhost, struct bytes first)
{
    search->queues = allocate((map_count(&vhost->queues) + 1) * sizeof(struct queue *));
    map_for_each (queue, &vhost->queues, struct queue)
        if (!queue->owner && bytes_compare(queue->target.name, first) >= 0)
            search->queues[search->queue_count++] = queue_retain(queue);
    qsort(search->queues, search->queue_count, sizeof(struct queue *), compare_names);
    if (search->queue_count && !bytes_equal(search->queues[0]->target.name, first)) {
        free(search->start.detail);
        search->start = (struct search_place){0};
    }
}

void search_vhost(struct call *call, struct search_request request)
{
    struct buffer first_queue = {0};
    struct search *search = start(call, SEARCH_VHOST, request, &first_queue);
    if (search)
        add_queues(search, call_vhost(call), buffer_bytes(&first_queue));
    buffer_free(&first_queue);
}
