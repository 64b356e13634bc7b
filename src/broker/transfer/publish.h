/* A client's publish, from its checks to its confirm. */
#pragma once

#include "broker/session/session.h"

struct publish_flags {
    bool mandatory;
    bool immediate;
    bool unless_previous_nacked; /* on its channel; it is then nacked too */
    bool unless_previous_returned;
};

/* Borrows `message`. NOT_YET while the publisher has to be held back. */
struct outcome publish(struct session *session, struct message *message,
                       struct publish_flags flags);

/* Gives a new reference to the message as a publish would route it, or refuses its CC or BCC. */
struct outcome publish_prepare(struct message *message, struct message **prepared);
