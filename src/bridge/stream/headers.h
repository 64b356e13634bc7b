/* The headers that tell where a message lies in a stream. */
#pragma once

#include "client/message.h"
#include "codec/origin.h"

#define OFFSET_HEADER "x-stream-offset"

/* Where a copy lay at its source. Only a target that does not keep offsets is given it. */
#define SOURCE_OFFSET_HEADER "x-pgque-source-offset"

/* The number in that header, or NO_OFFSET. */
int64_t offset_in_header(const struct client_message *message, const char *name);

/* The properties of a message that has OFFSET_HEADER, without that. They get SOURCE_OFFSET_HEADER
 * unless `source_offset` is NO_OFFSET, and borrow from `space`. */
struct properties properties_of_copy(const struct client_message *message, int64_t source_offset,
                                     struct buffer *space);
