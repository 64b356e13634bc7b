/* What our client and our server add to AMQP for each other. Each is used only if both name it
 * among their capabilities. */
#pragma once

/* The reserved first field of basic.publish holds conditions on the channel's previous publish. If
 * one fails the message is nacked, so none that is pipelined can overtake a refused one. */
#define CAPABILITY_ORDERED_PUBLISH "pgque-amqp.ordered_publish"
enum { UNLESS_PREVIOUS_NACKED = 1, UNLESS_PREVIOUS_RETURNED = 2 };

/* The server takes a content header of up to LARGE_HEADER_MAX bytes, whatever frame_max is. */
#define CAPABILITY_LARGE_HEADERS "pgque-amqp.large_headers"
enum { LARGE_HEADER_MAX = 1 << 20 };
