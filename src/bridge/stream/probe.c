#include "bridge/stream/probe.h"

#include "base/memory.h"
#include "bridge/stream/headers.h"

#define READER "probe"
#define OLDEST_READER "oldest"

/* Nothing but silence tells that a stream is empty, and RabbitMQ's count of it is seconds old. */
enum { SILENT_SECONDS_IF_NONE_COUNTED = 1, MOST_SILENT_SECONDS = 10 };

struct stream_probe {
    struct client_channel *channel;
    struct event *silence;
    const char *stream;
    struct probe_question question;
    stream_probe_done_fn *done;
    void *context;
    struct queue_position found;
    unsigned silent_seconds;
    bool is_counting; /* a passive declare is under way, and all sent before it comes before it */
    bool has_news;    /* a message has come since it was sent */
    bool has_enough;
};

bool is_refusal_of_stream(const struct reply *reply)
{
    return reply && reply_mentions(reply, "'x-priority'");
}

void stream_consume(struct client_channel *channel, const char *stream, const char *tag,
                    struct buffer *start)
{
    client_send_with(channel, AMQP_BASIC_CONSUME_METHOD,
                     &(amqp_basic_consume_t){.queue = amqp_cstring_bytes(stream),
                                             .consumer_tag = amqp_cstring_bytes(tag)},
                     buffer_bytes(start));
    buffer_free(start);
}

void stream_probe_abandon(struct stream_probe *probe)
{
    if (!probe)
        return;
    client_channel_close(probe->channel);
    event_free(probe->silence);
    free(probe);
}

static void conclude(struct stream_probe *probe, bool is_known, const struct reply *refusal)
{
    struct stream_probe ended = *probe;
    stream_probe_abandon(probe);
    ended.done(ended.context, &(struct probe_answer){is_known, refusal, ended.found});
}

static void count(struct stream_probe *probe)
{
    if (probe->is_counting)
        return;
    probe->is_counting = true;
    probe->has_news = false;
    client_send(
        probe->channel, AMQP_QUEUE_DECLARE_METHOD,
        &(amqp_queue_declare_t){.queue = amqp_cstring_bytes(probe->stream), .passive = true});
}

static void on_silence(evutil_socket_t socket, short events, void *context)
{
    (void)socket;
    (void)events;
    struct stream_probe *probe = context;
    probe->silent_seconds++;
    count(probe);
}

/* A chunk is delivered all at once, so it is whole if a round trip brings no more. */
static void on_counted(struct stream_probe *probe, uint32_t messages)
{
    probe->is_counting = false;
    unsigned patience = messages ? MOST_SILENT_SECONDS : SILENT_SECONDS_IF_NONE_COUNTED;
    if (probe->has_enough && probe->has_news)
        count(probe);
    else if (probe->has_enough || (!probe->found.next && probe->silent_seconds >= patience))
        conclude(probe, true, NULL);
    else
        evtimer_add(probe->silence, &(struct timeval){.tv_sec = 1});
}

static bool on_method(void *context, uint32_t method, struct bytes fields)
{
    struct stream_probe *probe = context;
    struct declared_queue queue;
    if (method == AMQP_QUEUE_DECLARE_OK_METHOD) {
        if (!read_declared_queue(fields, &queue))
            return false;
        on_counted(probe, queue.messages);
    } else if (method == AMQP_BASIC_CANCEL_METHOD) {
        conclude(probe, false, NULL);
    } else if (method == AMQP_BASIC_CONSUME_OK_METHOD && probe->question.kind == PROBE_TYPE) {
        probe->found.is_stream = false;
        conclude(probe, true, NULL);
    } else if (method == AMQP_BASIC_CONSUME_OK_METHOD) {
        evtimer_add(probe->silence, &(struct timeval){.tv_sec = 1});
    }
    return true;
}

static void note_delivery(struct stream_probe *probe, const struct client_message *message)
{
    bool is_oldest = bytes_are(message->consumer_tag, OLDEST_READER);
    int64_t offset = offset_in_header(message, OFFSET_HEADER);
    int64_t source_offset = offset_in_header(message, SOURCE_OFFSET_HEADER);
    if (!is_oldest && offset != NO_OFFSET) {
        if (!probe->found.next)
            probe->found.first = offset;
        probe->found.next = offset + 1;
        if (source_offset != NO_OFFSET)
            probe->found.copied = source_offset + 1;
    }
    probe->has_news = true;
    probe->has_enough |= is_oldest || offset >= probe->question.to;
    if (probe->has_enough)
        count(probe);
}

static void on_message(void *context, struct client_message *message)
{
    struct stream_probe *probe = context;
    struct properties properties;
    if (probe->question.kind == PROBE_POSITION) {
        properties_parse(message->properties, &properties);
        conclude(probe, position_decode(&properties, &probe->found), NULL);
    } else {
        note_delivery(probe, message);
    }
    free(message);
}

static void on_closed(void *context, const struct reply *reply)
{
    struct stream_probe *probe = context;
    probe->channel = NULL;
    bool is_stream = probe->question.kind == PROBE_TYPE && is_refusal_of_stream(reply);
    conclude(probe, is_stream, is_stream ? NULL : reply);
}

static void ask_position(struct stream_probe *probe)
{
    struct buffer properties = {0};
    position_query_encode(&properties);
    client_publish(probe->channel,
                   &(amqp_basic_publish_t){.exchange = amqp_cstring_bytes(ORIGIN_EXCHANGE),
                                           .routing_key = amqp_cstring_bytes(probe->stream)},
                   buffer_bytes(&properties), NO_BYTES);
    buffer_free(&properties);
}

/* A seek past the end brings nothing. So a second one follows it, which brings the oldest message:
 * when that has come, the first has had its turn. */
static void consume(struct stream_probe *probe)
{
    const struct probe_question *question = &probe->question;
    int64_t prefetch = question->kind == PROBE_LAST    ? UINT16_MAX
                       : question->kind == PROBE_RANGE ? question->to - question->from + 1
                                                       : 1;
    client_send(probe->channel, AMQP_BASIC_QOS_METHOD,
                &(amqp_basic_qos_t){.prefetch_count = (uint16_t)prefetch});
    struct buffer arguments = {0};
    if (question->kind == PROBE_TYPE)
        table_add_integer(&arguments, "x-priority", 'I', 0);
    else if (question->kind == PROBE_LAST)
        table_add_string(&arguments, OFFSET_HEADER, BYTES("last"));
    else
        table_add_integer(&arguments, OFFSET_HEADER, question->kind == PROBE_TIME ? 'T' : 'l',
                          question->from);
    stream_consume(probe->channel, probe->stream, READER, &arguments);
    if (question->kind == PROBE_TIME) {
        table_add_integer(&arguments, OFFSET_HEADER, 'T', 1);
        stream_consume(probe->channel, probe->stream, OLDEST_READER, &arguments);
    }
}

struct stream_probe *stream_probe_start(struct amqp_client *client, const char *stream,
                                        struct probe_question question, stream_probe_done_fn *done,
                                        void *context)
{
    static const struct client_channel_calls calls = {on_method, on_message, on_closed};
    struct stream_probe *probe = allocate(sizeof *probe);
    *probe = (struct stream_probe){.channel = client_channel_open(client, &calls, probe),
                                   .silence = evtimer_new(client_base(client), on_silence, probe),
                                   .stream = stream,
                                   .question = question,
                                   .done = done,
                                   .context = context,
                                   .found = {.exists = true, .is_stream = true}};
    if (!probe->channel) {
        stream_probe_abandon(probe);
        return NULL;
    }
    (question.kind == PROBE_POSITION ? ask_position : consume)(probe);
    return probe;
}
