/* The settings of `serve`: the server's, and those of its log. */
#pragma once

#include "server/settings.h"

/* kombu sends the channel-wide prefetch that Celery needs only to RabbitMQ 3. NServiceBus, which
 * asks the API, lifts a quorum queue's default delivery limit only on RabbitMQ 4. */
#define AMQP_PRODUCT_VERSION "3.13.7"
#define API_PRODUCT_VERSION "4.2.5"

/* Strings are borrowed from the arguments, the environment or `texts`. */
struct options {
    struct server_settings server;
    enum log_level log_level;
    bool logs_json;
    const char *config_file;
    const char *definitions_path;
    char **texts; /* of the files that were read */
    size_t text_count;
};

/* Checks that the settings fit together, and fills in the defaults that depend on others. */
bool options_complete(struct options *options, struct problem *problem);

/* Takes over `text`, which may be NULL, and returns it. */
char *options_keep(struct options *options, char *text);

void options_free(struct options *options);
