/* A shovel's fields, for the modules of src/shovel's core alone. */
#pragma once

#include "base/alarm.h"
#include "base/ring.h"
#include "shovel/settings.h"

enum transfer_state {
    TRANSFER_UNSENT,
    TRANSFER_SENT,
    TRANSFER_RETURNED, /* and its confirm is still to come */
    TRANSFER_DONE,     /* it may be acked */
};

/* A message that a shovel holds, from its delivery to its ack at the source. */
struct transfer {
    struct client_message *message;
    enum transfer_state state;
    uint64_t target_tag;
    uint64_t address_hash; /* of the routing key with which it was sent, to match a return */
};

/* What the two ends have alike. With neither a setup that runs nor a channel, an end is closed. */
struct end {
    struct shovel *shovel;
    struct amqp_client *client;
    struct client_watcher watcher;
    struct setup_run *setup;
    struct client_channel *channel;
    int64_t open_at;
    unsigned awaited_qos; /* answers, which show that the broker has read all before them */
};

enum consumer_step { CONSUMER_NONE, CONSUMER_STARTING, CONSUMER_RUNNING, CONSUMER_CANCELLING };

struct source_end {
    struct end end;
    struct bytes queue; /* a copy, while there is a channel */
    uint16_t prefetch;
    enum consumer_step consumer;
    bool is_paused;
    bool knows_count; /* the limit's, which for a length takes a question */
    bool is_counting;
    bool is_getting;
    bool was_idle_at_count;
    bool seems_empty; /* by a count, which leaves out what is on its way to the consumer */
    bool is_empty;    /* by a count after the cancel */
    int64_t count_at;
};

/* Of one channel. */
struct publishing {
    bool is_ready;
    bool is_ordered;  /* the broker has CAPABILITY_ORDERED_PUBLISH */
    bool is_refusing; /* since a refusal, until all that were in flight are answered */
    bool has_passed_trial;
    uint64_t last_tag, trial_tag;
    uint64_t refused_tag; /* the first of those, while it is refusing */
    uint64_t streak;      /* confirms since the last refusal */
    int64_t resume_at;
};

struct target_end {
    struct end end;
    struct publishing publishing;
    bool has_nacked; /* on any channel */
    bool is_held_up; /* by a refusal, after which nothing was taken */
    size_t next;     /* no transfer before this one is unsent */
    size_t oldest;   /* nor before this one in flight */
    struct buffer space;
};

enum shovel_phase { PHASE_MOVING, PHASE_FLUSHING, PHASE_ENDED };

struct shovel {
    struct shovel_settings settings;
    struct shovel_status status; /* but for what shovel_status works out */
    struct alarm alarm;          /* for its next turn, where all is sent */
    struct ring transfers;       /* in the source's order */
    uint64_t settled;
    enum shovel_phase phase;
    bool is_stopping;

    bool is_in_hook;
    bool is_freed; /* by a hook, so it lingers, with no hooks, until its next turn */
    struct source_end source;
    struct target_end target;
};

static inline struct transfer *shovel_transfer(const struct shovel *shovel, size_t index)
{
    return RING_AT(&shovel->transfers, index, struct transfer);
}

static inline bool transfer_is_in_flight(const struct transfer *transfer)
{
    return transfer->state == TRANSFER_SENT || transfer->state == TRANSFER_RETURNED;
}

static inline bool shovel_has_count(const struct shovel *shovel)
{
    return shovel->settings.limit == SHOVEL_UNTIL_COUNT ||
           shovel->settings.limit == SHOVEL_UNTIL_LENGTH;
}

static inline void shovel_wake(struct shovel *shovel)
{
    alarm_set_at_once(&shovel->alarm);
}

/* Whether `time` has come. If not, the shovel has a turn then. */
bool shovel_has_reached(struct shovel *shovel, int64_t time);

void shovel_notify(struct shovel *shovel, struct shovel_notice notice);
void shovel_add_transfer(struct shovel *shovel, struct client_message *message);
void shovel_free_first(struct shovel *shovel);

/* Opens a closed end when that is due: calls `done` with the end, at once if `setup` is empty. */
void end_set_up(struct end *end, const struct setup *setup, setup_done_fn *done);

/* Opens the channel after a setup that succeeded, and otherwise tells of `refusal`. */
bool end_open(struct end *end, const struct setup_result *result,
              const struct client_channel_calls *calls, enum shovel_event refusal);

/* For the channel's `closed`. */
void end_note_close(struct end *end, const struct reply *reply, enum shovel_event refusal);

/* Sends basic.qos, if there is a channel. */
void end_send_qos(struct end *end, uint16_t prefetch);
