/* What a migration's logins need: at the source to read in each vhost; at the target every
 * permission, and the tag impersonator, to keep messages' user_id. Each grant is logged, and in a
 * dry run only that. */
#pragma once

#include "cli/migrate/survey.h"

bool rights_grant_at_source(struct survey_of_brokers *survey);

/* Adds them to `document`, which is to be imported, for its vhosts and those that both brokers
 * have.
 */
void rights_add_for_target(const struct survey_of_brokers *survey, json_t *document);
