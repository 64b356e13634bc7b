/* What the two management APIs show at one time. Counts of messages and consumers are some seconds
 * old. All here blocks, and touches nothing but the survey. */
#pragma once

#include "cli/client/api_client.h"
#include "cli/migrate/settings.h"
#include "client/uri.h"
#include "definitions/kinds.h"

/* As its API gives them. */
struct surveyed_broker {
    struct api_client api;
    struct uri amqp; /* with the login, and no vhost */
    json_t *overview, *definitions;
    json_t *index;           /* of the definitions */
    json_t *shovels, *links; /* NULL without the plugin that lists them */
};

struct survey_of_brokers {
    const struct migration_settings *settings;
    struct surveyed_broker brokers[SIDE_COUNT];
    struct problem problem;

    /* Of the source. */
    json_t *nodes, *connections, *queues, *exchanges;
    json_t *consumers, *channels; /* NULL if its statistics are off */
    json_t *queue_index;
};

/* The survey must not move afterwards. survey_free is due after a failure too. `own_connections`
 * has, for each vhost, the number that this migration has open at the source, and is used up. */
bool survey_take(struct survey_of_brokers *survey, const struct migration_settings *settings,
                 json_t *own_connections);
void survey_free(struct survey_of_brokers *survey);

bool survey_read_definitions(struct survey_of_brokers *survey, enum side side);

/* After a failed call of that side's API: has the problem name the side's flag. Returns false. */
bool survey_fail_at(struct survey_of_brokers *survey, enum side side);

/* The name that the client has given it. */
static inline const char *connection_name_of(const json_t *connection)
{
    return json_text_at(json_object_get(connection, "client_properties"), "connection_name");
}

static inline bool is_set(const json_t *item, const char *key)
{
    return json_is_true(json_object_get(item, key));
}
