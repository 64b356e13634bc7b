/* What a call that lists messages asks for in its query. */
#pragma once

#include "admin/http/call.h"
#include "broker/message_filter.h"

struct search_request {
    struct message_filter filter;
    size_t count;
    size_t body_bytes; /* to which each body is cut */
    const char *after; /* an id, an earlier answer's continuation, or NULL; owned by the filter */
};

/* False after answering with 400. Otherwise the caller frees `filter`. */
bool search_request_read(struct call *call, struct search_request *request);
