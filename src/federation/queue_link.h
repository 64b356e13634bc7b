/* The link of a federated queue. It consumes from the upstream's queue, behind that one's own
 * consumers, and only while its own queue is empty and has a consumer that wants more. */
#pragma once

#include "federation/link.h"

extern const struct link_kind queue_link_kind;
