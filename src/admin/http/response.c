#include "admin/http/response.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <stdio.h>
#include <strings.h>

#include "admin/http/scheduler.h"

#define JSON_TYPE "application/json"
#define BYTES_TYPE "application/octet-stream"
#define METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"

enum { CHUNK_SIZE = 64 << 10 };

/* Sends what a producer writes: whole if it is short, and otherwise a chunk at a time, each when
 * the one before has left. */
struct transmission {
    struct task task;
    struct evhttp_request *request;
    struct producer *producer;
    struct buffer chunk;
    size_t size; /* of the chunks before it */
    bool is_chunked;
    bool awaits_reader;
};

static bool is_head(struct evhttp_request *request)
{
    return evhttp_request_get_command(request) == EVHTTP_REQ_HEAD;
}

static void add_type(struct evhttp_request *request, const char *type)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Content-Type", type);
    evhttp_add_header(headers, "Cache-Control", "no-store");
}

/* A download may be anyone's HTML, which must not run with the web page's login. */
static void add_head(struct evhttp_request *request, const struct api_response *response)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    add_type(request, response->head.is_download       ? BYTES_TYPE
                      : response->producer->is_metrics ? METRICS_TYPE
                                                       : JSON_TYPE);
    if (response->head.continuation)
        evhttp_add_header(headers, "X-Pgque-After", response->head.continuation);
    if (response->head.is_download) {
        evhttp_add_header(headers, "Content-Disposition", "attachment");
        evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
        evhttp_add_header(headers, "Content-Security-Policy", "default-src 'none'; sandbox");
    }
}

/* For HEAD, only the size counts. */
static void add_body(struct evhttp_request *request, const void *data, size_t size)
{
    char length[24];
    snprintf(length, sizeof length, "%zu", size);
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Length", length);
    if (!is_head(request))
        evbuffer_add(evhttp_request_get_output_buffer(request), data, size);
}

static void add_json(struct evhttp_request *request, const json_t *body)
{
    char *text = json_dumps(body, JSON_COMPACT);
    add_type(request, JSON_TYPE);
    add_body(request, text, strlen(text));
    free(text);
}

static void end(struct transmission *transmission)
{
    task_end(&transmission->task);
    transmission->producer->destroy(transmission->producer);
    buffer_free(&transmission->chunk);
    free(transmission);
}

static void begin_chunks(struct evhttp_request *request)
{
    /* HTTP/1.0 has no chunks, and libevent would keep its connection by claiming an empty body. */
    struct evkeyvalq *asked = evhttp_request_get_input_headers(request);
    const char *wish = evhttp_find_header(asked, "Connection");
    if (wish && strncasecmp(wish, "keep-alive", strlen("keep-alive")) == 0)
        evhttp_remove_header(asked, "Connection");
    /* A client that is busy reading is not idle. libevent reads again after the reply. */
    bufferevent_disable(evhttp_connection_get_bufferevent(evhttp_request_get_connection(request)),
                        EV_READ);
    evhttp_send_reply_start(request, HTTP_OK, NULL);
}

static void on_chunk_sent(struct evhttp_connection *connection, void *context)
{
    (void)connection;
    struct transmission *transmission = context;
    transmission->awaits_reader = false;
    task_resume(&transmission->task);
}

static void send_chunk(struct transmission *transmission, bool is_last)
{
    if (!transmission->is_chunked)
        begin_chunks(transmission->request);
    transmission->is_chunked = transmission->awaits_reader = true;
    struct evbuffer *chunk = evhttp_request_get_output_buffer(transmission->request);
    evbuffer_add(chunk, transmission->chunk.data, transmission->chunk.size);
    evhttp_send_reply_chunk_with_cb(transmission->request, chunk, is_last ? NULL : on_chunk_sent,
                                    transmission);
}

static void finish(struct transmission *transmission)
{
    struct evhttp_request *request = transmission->request;
    if (transmission->is_chunked) {
        send_chunk(transmission, true);
        evhttp_send_reply_end(request);
    } else {
        add_body(request, transmission->chunk.data, transmission->size + transmission->chunk.size);
        evhttp_send_reply(request, HTTP_OK, NULL, NULL);
    }
    end(transmission);
}

/* Either call frees the request. With no last chunk, a client sees that the answer is cut short. */
static void abandon(struct transmission *transmission, struct evhttp_connection *connection)
{
    if (connection)
        evhttp_connection_free(connection);
    else
        evhttp_send_reply_end(transmission->request);
    end(transmission);
}

static void transmit(struct task *task)
{
    struct transmission *transmission = CONTAINER_OF(task, struct transmission, task);
    struct evhttp_connection *connection = evhttp_request_get_connection(transmission->request);
    if (!connection || scheduler_is_stopping(task->scheduler)) {
        abandon(transmission, connection);
    } else if (transmission->awaits_reader) {
        task_pause(task);
    } else if (!transmission->producer->produce(transmission->producer, &transmission->chunk)) {
        finish(transmission);
    } else if (transmission->chunk.size >= CHUNK_SIZE) {
        if (!is_head(transmission->request))
            send_chunk(transmission, false);
        transmission->size += transmission->chunk.size;
        transmission->chunk.size = 0;
    }
}

void http_respond(void *context, const struct api_response *response)
{
    struct evhttp_request *request = context;
    if (response->producer) {
        struct transmission *transmission = allocate(sizeof *transmission);
        *transmission = (struct transmission){.request = request, .producer = response->producer};
        add_head(request, response);
        task_start(response->scheduler, &transmission->task, transmit);
        return;
    }
    if (response->body)
        add_json(request, response->body);
    if (response->location)
        evhttp_add_header(evhttp_request_get_output_headers(request), "Location",
                          response->location);
    evhttp_send_reply(request, response->status, NULL, NULL);
}
