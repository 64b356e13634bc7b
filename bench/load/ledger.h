/* Which messages have arrived, and how late. Threads may record different arrivals at once. */
#pragma once

#include "message.h"

void ledger_open(void);

/* Deliveries in the whole run. */
long ledger_size(void);

/* How many of them come from the queues of one consumer. */
long ledger_due_to(long consumer);

/* Dies if the message has come from that queue before, or does not belong there. */
void ledger_record(struct stamp stamp, long queue);

/* The given percentile of the time from publish to delivery. For a run with a rate that is over. */
double ledger_latency_us(int percent);
