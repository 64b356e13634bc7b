/* The list of what is still at the source. Each row has "what", "vhost", "name" and "detail", and
 * "waits", which is "yes" if the source is needed for it. */
#pragma once

#include "cli/migrate/survey.h"

/* Borrows `subject`, which has the row's "vhost" and "name", or is NULL. */
void remains_add(json_t *rows, bool waits, const char *what, const json_t *subject,
                 const char *format, ...) __attribute__((format(printf, 5, 6)));

/* Adds all that the APIs show, but for queues. */
void remains_add_surveyed(json_t *rows, const struct survey_of_brokers *survey);

/* Adds a queue that is not moved, unless it is known to be empty. */
void remains_add_unmoved(json_t *rows, const struct survey_of_brokers *survey, const json_t *queue);

bool remains_wait(const json_t *rows);
