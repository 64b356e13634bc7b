/* What the owner of a stream's copy tells it, and learns of it. */
#pragma once

#include "client/client.h"

/* stream_copy_create copies the struct, and borrows what it points to. */
struct stream_copy_settings {
    struct amqp_client *source, *target;
    const char *name;
    const char *fanout; /* to declare at a target that does not keep origins */
    uint16_t prefetch;
    bool until_empty;
    bool drops_origin;
    bool drops_user_id; /* unless it is the target's login */
    bool renumbers;     /* begins a copy although the target has used its first offset */

    /* The state has become one of the last three. It may free the copy. */
    void (*ended)(void *context);
    void *context;
};

enum stream_copy_state {
    STREAM_COPY_STARTING, /* also after a loss */
    STREAM_COPY_RUNNING,
    STREAM_COPY_FINISHED,
    STREAM_COPY_STOPPED,
    STREAM_COPY_FAILED,
};

/* Offsets are the source's. */
struct stream_copy_status {
    enum stream_copy_state state;
    uint64_t moved;       /* by this copy */
    int64_t position;     /* the target has committed all before it */
    int64_t end;          /* of the source, which is looked at again every 2 s once it is reached */
    unsigned looks;       /* how often `end` has been found */
    bool is_renumbered;   /* offsets at the target differ, or those of later copies will */
    struct problem cause; /* of the failure, with the remedy */
};
