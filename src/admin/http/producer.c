#include "admin/http/producer.h"

#include "base/memory.h"

enum { PIECE_SIZE = 64 << 10 };

struct text_producer {
    struct producer producer;
    struct bytes rest;
    void (*release)(void *owner);
    void *owner;
};

static bool produce_text(struct producer *producer, struct buffer *out)
{
    struct bytes *rest = &CONTAINER_OF(producer, struct text_producer, producer)->rest;
    size_t size = rest->size < PIECE_SIZE ? rest->size : PIECE_SIZE;
    buffer_add(out, bytes_at(rest->data, size));
    *rest = bytes_after(*rest, size);
    return rest->size > 0;
}

static void destroy_text(struct producer *producer)
{
    struct text_producer *own = CONTAINER_OF(producer, struct text_producer, producer);
    own->release(own->owner);
    free(own);
}

struct producer *producer_of_bytes(struct bytes text, void (*release)(void *owner), void *owner)
{
    struct text_producer *own = allocate(sizeof *own);
    *own = (struct text_producer){
        {.produce = produce_text, .destroy = destroy_text}, text, release, owner};
    return &own->producer;
}

struct producer *producer_of_text(struct buffer *text)
{
    struct producer *producer = producer_of_bytes(buffer_bytes(text), free, text->data);
    *text = (struct buffer){0};
    return producer;
}
