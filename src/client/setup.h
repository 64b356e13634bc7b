/* A list of methods, such as declares and binds, to be run in order on a channel of their own. */
#pragma once

#include "client/channel.h"
#include "client/client.h"

/* All zero is an empty list. */
struct setup {
    struct buffer steps;
};

/* Each takes what method_encode does. The method must have an answer, so no `nowait`. An empty name
 * of a queue stands, as ever in AMQP, for the one last declared. */
void setup_add(struct setup *setup, uint32_t method, const void *fields, struct bytes arguments);

/* Declares a queue or an exchange only if a passive declare does not find it. */
void setup_add_unless_found(struct setup *setup, uint32_t method, const void *fields,
                            struct bytes arguments);

/* A step that succeeds only if the broker refuses it, with a text that begins so. */
void setup_add_refused(struct setup *setup, uint32_t method, const void *fields, const char *text);

struct setup setup_copy(const struct setup *setup);
void setup_free(struct setup *setup);

enum setup_outcome { SETUP_DONE, SETUP_REFUSED, SETUP_LOST };

struct setup_result {
    enum setup_outcome outcome;
    size_t step;        /* that was refused, counted from 0 */
    struct reply reply; /* the refusal; code 0 if the step should have been refused, and was not */
    struct bytes queue; /* the name of the queue last declared */
};

struct setup_run;

/* The run is freed by then. */
typedef void setup_done_fn(void *context, const struct setup_result *result);

/* Copies `setup`, which has a step. NULL if no channel can be opened. */
struct setup_run *setup_start(struct amqp_client *client, const struct setup *setup,
                              setup_done_fn *done, void *context);

/* Accepts NULL. */
void setup_abandon(struct setup_run *run);
