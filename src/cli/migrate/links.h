/* The source's shovels and federation upstreams, here both called links: where they lead, and what
 * it means that they run on both brokers for a while. Each `parameter` is one of the source's. */
#pragma once

#include "cli/migrate/survey.h"

enum link_kind {
    LINK_NONE,      /* another parameter */
    LINK_INSIDE,    /* it takes only from the source, so once imported it takes other messages */
    LINK_TO_TARGET, /* it can feed its source's namesake at the target, where it would loop */
    LINK_DEMANDS,   /* it federates queues from elsewhere, and idles without a client's consumer */
    LINK_SHARES,    /* it consumes a queue elsewhere, which the two brokers would share */
    LINK_COPIES,    /* it is bound to an exchange elsewhere, so both brokers get each message */
};

enum link_kind link_kind_of(const struct survey_of_brokers *survey, const json_t *parameter);

/* A copy in which each URI that names the source has become a local one. */
json_t *link_for_target(const struct survey_of_brokers *survey, const json_t *parameter);

/* Whether the source shows it running, and the target shows no less. */
bool link_runs_on_both(const struct survey_of_brokers *survey, const json_t *parameter);

/* Whether one of the source's connections belongs neither to its own links nor to a migration. */
bool connection_is_of_client(const struct survey_of_brokers *survey, const json_t *connection);
