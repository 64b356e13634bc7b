#include "net/wire.h"

#include "base/memory.h"

static void on_socket(evutil_socket_t socket, short events, void *context)
{
    (void)socket;
    static uint8_t scratch[256 << 10];
    struct wire *wire = context;
    if (events & EV_READ || wire->stream.read_waits_for_room)
        evbuffer_add(wire->input, scratch, stream_read(&wire->stream, scratch, sizeof scratch));
    wire->changed(wire->context);
}

struct wire *wire_create(struct event_base *base, struct stream stream,
                         void (*changed)(void *context), void *context)
{
    struct wire *wire = allocate(sizeof *wire);
    *wire = (struct wire){
        .stream = stream,
        .input = evbuffer_new(),
        .output = evbuffer_new(),
        .readable = event_new(base, stream.socket, EV_READ | EV_PERSIST, on_socket, wire),
        .writable = event_new(base, stream.socket, EV_WRITE, on_socket, wire),
        .changed = changed,
        .context = context,
    };
    return wire;
}

void wire_pump(struct wire *wire, bool wants_input)
{
    struct stream *stream = &wire->stream;
    if (evbuffer_get_length(wire->output))
        stream_write(stream, wire->output);
    if (stream->is_broken)
        evbuffer_drain(wire->output, evbuffer_get_length(wire->output));
    else if (stream->read_waits_for_room ||
             (evbuffer_get_length(wire->output) && !stream->write_waits_for_input))
        event_add(wire->writable, NULL);
    bool reads = wants_input && !stream->has_ended;
    if (reads && !wire->is_reading)
        event_add(wire->readable, NULL);
    else if (!reads && wire->is_reading)
        event_del(wire->readable);
    wire->is_reading = reads;
}

struct stream wire_release(struct wire *wire)
{
    struct stream stream = wire->stream;
    event_free(wire->readable);
    event_free(wire->writable);
    evbuffer_free(wire->input);
    evbuffer_free(wire->output);
    free(wire);
    return stream;
}

void wire_free(struct wire *wire)
{
    if (!wire)
        return;
    struct stream stream = wire_release(wire);
    stream_close(&stream);
}
