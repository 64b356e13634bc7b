/* What receipts mean for a queue's entries. Only for a queue that has `receipts`. */
#pragma once

#include "broker/queue/entry.h"
#include "broker/queue/receipts.h"

bool entry_is_booked(const struct queue *queue, const struct entry *entry);

/* Settles the entry if it is ready and booked. It may be freed. */
void booking_review_entry(struct queue *queue, struct entry *entry);

/* The same for all that are loaded. Returns how many unacked ones are booked. */
size_t booking_review_loaded(struct queue *queue);

enum departure {
    DEPARTURE_ALLOWED,
    DEPARTURE_BOOKED,
    DEPARTURE_AWAITS_CHECK,
    DEPARTURE_HELD, /* an open transaction may yet book it */
};

/* Whether a LEAVING entry may go to where its `death` says. Asks for the check that it needs. */
enum departure booking_review_departure(struct queue *queue, const struct entry *entry);
