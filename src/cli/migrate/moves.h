/* The moves of all queues, and the connections that they share. */
#pragma once

#include <event2/event.h>

#include "base/list.h"
#include "base/map.h"
#include "cli/migrate/survey.h"

struct moves {
    struct event_base *base;
    struct map queues;
    struct list pairs; /* of connections */
    unsigned rounds;
    uint64_t ended_total; /* of the moves that are no more */
    bool has_opened[SIDE_COUNT];
    struct problem failure; /* if a broker could never be reached */
};

/* It must not move afterwards. */
void moves_init(struct moves *moves, struct event_base *base);
void moves_free(struct moves *moves);

/* Whether that queue of the source's list is one to move. */
bool queue_is_movable(const struct survey_of_brokers *survey, const json_t *queue);

/* Starts and ends moves, so that there is one for each such queue. */
void moves_follow(struct moves *moves, const struct survey_of_brokers *survey);
void moves_review(struct moves *moves);

/* A new object with the number of open connections to each of the source's vhosts. */
json_t *moves_count_connections(struct moves *moves);

/* For the survey last followed. */
void moves_add_remains(struct moves *moves, const struct survey_of_brokers *survey, json_t *rows);

/* Of all messages moved, or with `only_of_clients` but for the source's own events and logs. */
uint64_t moves_total(struct moves *moves, bool only_of_clients);
bool moves_are_counted_since(struct moves *moves, int64_t time);

/* The two steps of an end after which a later run repeats nothing. */
void moves_stop(struct moves *moves);
bool moves_have_stopped(struct moves *moves);
void moves_close(struct moves *moves);
bool moves_have_closed(struct moves *moves);
