/* The envelope of everything on the wire after the protocol header. */
#pragma once

#include "base/bytes.h"

enum frame_type { FRAME_METHOD = 1, FRAME_HEADER = 2, FRAME_BODY = 3, FRAME_HEARTBEAT = 8 };

enum {
    FRAME_PREFIX_SIZE = 7, /* type, channel and payload size */
    FRAME_OVERHEAD = FRAME_PREFIX_SIZE + 1,
    FRAME_END = 0xCE,
    CONTENT_PREFIX_SIZE = 12, /* class, weight and body size */
    BASIC_CLASS = 60,
};

struct frame {
    uint8_t type;
    uint16_t channel;
    struct bytes payload;
};

/* `prefix` has at least FRAME_PREFIX_SIZE bytes. The payload may not all be there yet. */
static inline struct frame frame_at(const uint8_t *prefix)
{
    return (struct frame){
        prefix[0], read_u16(prefix + 1), {prefix + FRAME_PREFIX_SIZE, read_u32(prefix + 3)}};
}

static inline struct bytes frame_bytes(struct frame frame)
{
    return (struct bytes){frame.payload.data - FRAME_PREFIX_SIZE,
                          frame.payload.size + FRAME_OVERHEAD};
}

/* 0 for any other kind of frame. */
static inline uint32_t frame_method_id(struct frame frame)
{
    bool has_id = frame.type == FRAME_METHOD && frame.payload.size >= sizeof(uint32_t);
    return has_id ? read_u32(frame.payload.data) : 0;
}
