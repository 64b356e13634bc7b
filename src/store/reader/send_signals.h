/* Send signals are a few sequences, each shared by many queues. A trigger draws from a queue's
 * signal after an insert, and so before its commit. While a signal stands still, no transaction
 * that has ended has sent to its queues, and their own sequences need not be read.
 *
 * The trigger costs each insert a little. So queues get it only once reading their sequences has
 * proved to cost more. */
#pragma once

#include "store/pgque/sequence.h"

/* Starts with all but the first two zero. */
struct send_signals {
    struct store_context *context;
    struct pg_connection *connection; /* on which triggers are added */

    int64_t next_hand_over; /* -1 if unknown, or if a request is open */
    int64_t values[SEND_SIGNALS];
    bool is_changed[SEND_SIGNALS];

    int64_t counted_since;
    size_t avoidable_reads;
    int64_t changed_at;
    bool is_adding;
};

/* Takes the values that were read just after a snapshot. With none, all count as changed. */
void send_signals_take(struct send_signals *signals, struct integers values);

/* Of the values that were last taken. */
int64_t send_signals_sum(const struct send_signals *signals);

/* Whether none has changed for a while, and every change has been taken. */
bool send_signals_are_still(const struct send_signals *signals);

/* Whether the signal has changed since the last call for it. */
bool send_signals_take_change(struct send_signals *signals, size_t signal);

/* So many sequences were read only because their queues lack a signal. */
void send_signals_note_reads(struct send_signals *signals, size_t count);
