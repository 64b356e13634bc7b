#include "federation/link.h"

#include "broker/configuration.h"
#include "codec/properties.h"
#include "supervisor/local_transport.h"
#include "supervisor/supervisor.h"

enum { STOP_MS = 5000, VERDICT_MS = 1000, LOCAL_RECONNECT_MS = 1000 };

static struct clock *clock_of(const struct federation_link *link)
{
    return &link->host->broker->clock;
}

static void replace_bytes(struct bytes *copy, struct bytes value)
{
    bytes_free(*copy);
    *copy = bytes_copy(value);
}

static void enter_status(struct federation_link *link, enum link_status status, const char *error)
{
    link_report_enter(&link->report, link->host->broker, link->ends.uri, status, error);
}

/* A link may fail in the same way for days, which is logged once. */
static void note_error(struct federation_link *link, struct bytes cause)
{
    struct problem error;
    problem_set(&error, "%.*s", PRINT_BYTES(cause));
    if (link->report.status == LINK_ERROR && strcmp(error.text, link->report.error) == 0)
        return;
    enter_status(link, LINK_ERROR, error.text);
    log_warning("%.*s is down at %.*s: %s", PRINT_BYTES(link->label), PRINT_BYTES(link->ends.uri),
                error.text);
}

void federation_link_warn(struct federation_link *link, const char *warning)
{
    if (warning && warning != link->report.warning)
        log_warning("%.*s may miss messages: %s", PRINT_BYTES(link->label), warning);
    link->report.warning = warning;
}

static void review_status(struct federation_link *link)
{
    if (link->report.status == LINK_RUNNING || !link->is_set_up || !link->shovel_works)
        return;
    enter_status(link, LINK_RUNNING, NULL);
    log_info("%.*s is connected to %.*s", PRINT_BYTES(link->label), PRINT_BYTES(link->ends.uri));
}

void federation_link_note_set_up(struct federation_link *link)
{
    link->is_set_up = true;
    review_status(link);
}

/* Ends all work upstream but the shovel's. */
static void end_setup(struct federation_link *link)
{
    setup_abandon(link->run);
    link->run = NULL;
    if (link->is_connected && link->kind->disconnected)
        link->kind->disconnected(link);
    link->is_connected = link->is_set_up = false;
}

static void free_shovel(struct federation_link *link)
{
    shovel_free(link->shovel);
    link->shovel = NULL;
    link->shovel_works = false;
}

void federation_link_fail(struct federation_link *link, struct bytes cause)
{
    note_error(link, cause);
    end_setup(link);
    free_shovel(link);
    client_reconnect(link->remote, link->report.error);
}

void federation_link_run(struct federation_link *link, struct setup *setup, setup_done_fn *done)
{
    link->run = setup_start(link->remote, setup, done, link);
    setup_free(setup);
    if (!link->run)
        federation_link_fail(link, BYTES("the upstream allows no more channels"));
}

static void on_cleaned_up(void *context, const struct setup_result *result)
{
    struct federation_link *link = context;
    link->run = NULL;
    link->owes_clean_up = result->outcome == SETUP_LOST;
    if (result->outcome == SETUP_REFUSED)
        log_warning("%.*s could not delete its queue upstream: %.*s", PRINT_BYTES(link->label),
                    PRINT_BYTES(result->reply.text));
    client_close(link->remote);
}

static void on_shovel_notice(void *context, const struct shovel_notice *notice)
{
    struct federation_link *link = context;
    if (!link->target) {
        if (notice->event == SHOVEL_ENDED)
            client_close(link->remote);
        return;
    }
    switch (notice->event) {
    case SHOVEL_SOURCE_OPENED:
    case SHOVEL_SETTLED:
        link->shovel_works = true;
        review_status(link);
        break;
    case SHOVEL_SOURCE_REFUSED:
    case SHOVEL_TARGET_REFUSED:
        federation_link_fail(link, notice->reply.text);
        break;
    case SHOVEL_TOO_LARGE:
        note_error(link, BYTES("a message's properties are too large for this server"));
        break;
    default:
        break;
    }
}

static bool route(void *context, const struct client_message *message,
                  struct shovel_publish *publish)
{
    struct federation_link *link = context;
    struct properties properties;
    properties_parse(message->properties, &properties);
    struct bytes given = properties_get(&properties, PROPERTY_HEADERS);
    /* Headers that cannot be read go on as they are, for this server to refuse. */
    bool is_readable =
        table_check(given, (unsigned)link->host->broker->limits.table_depth) == TABLE_VALID;
    struct arrival arrival = {message->exchange, message->routing_key, message->is_redelivered,
                              is_readable ? given : NO_BYTES};
    struct buffer headers = {0};
    bool passes = link->kind->route(link, &arrival, publish, &headers);
    if (passes && is_readable) {
        properties_set(&properties, PROPERTY_HEADERS, buffer_bytes(&headers));
        if (!link->upstream.trusts_user_id)
            properties_unset(&properties, PROPERTY_USER_ID);
        properties_encode(&properties, publish->space);
        publish->properties = buffer_bytes(publish->space);
    }
    buffer_free(&headers);
    return passes;
}

void federation_link_start_shovel(struct federation_link *link, struct shovel_settings settings)
{
    settings.source = link->remote;
    settings.target = link->local;
    settings.prefetch = link->upstream.prefetch;
    settings.ack_mode = link->upstream.ack_mode;
    settings.route = route;
    settings.notice = on_shovel_notice;
    settings.context = link;
    link->shovel = shovel_create(&settings);
}

static void note_attempt(struct federation_link *link, size_t uri_index)
{
    char *uri = uri_without_credentials(json_text(json_array_get(link->upstream.uris, uri_index)));
    replace_bytes(&link->ends.uri, bytes_of_text(uri));
    free(uri);
}

static void on_connected(struct federation_link *link, const struct client_status *status)
{
    struct place *upstream = &link->ends.upstream;
    replace_bytes(&upstream->cluster_name, table_string(status->server_properties, "cluster_name"));
    replace_bytes(&upstream->vhost, bytes_of_text(status->uri->vhost));
    link->is_connected = true;
    link->kind->connected(link);
}

static void on_remote_event(struct client_watcher *watcher, enum client_event event)
{
    struct federation_link *link = CONTAINER_OF(watcher, struct federation_link, remote_watcher);
    const struct client_status *status = client_status(link->remote);
    bool is_down = event == CLIENT_FAILED || event == CLIENT_LOST || event == CLIENT_ENDED;
    if (!link->target) {
        if (is_down)
            federation_link_free(link);
    } else if (event == CLIENT_OPENED) {
        note_attempt(link, status->uri_index);
        on_connected(link, status);
    } else if (is_down) {
        note_attempt(link, status->uri_index);
        note_error(link, bytes_of_text(status->cause.text));
        end_setup(link);
        free_shovel(link);
    }
}

struct connection *federation_link_connection(const struct federation_link *link)
{
    return link->local ? local_transport_connection(client_transport(link->local)) : NULL;
}

static void create_local_client(struct federation_link *link, const char *name)
{
    struct uri uri = uri_empty();
    uri.vhost = format_text("%.*s", PRINT_BYTES(link->ends.downstream.vhost));
    link->local = client_create(link->host->links->base,
                                &(struct client_settings){.uris = &uri,
                                                          .uri_count = 1,
                                                          .reconnect_ms = LOCAL_RECONNECT_MS,
                                                          .connection_name = name,
                                                          .budget = link->host->budget,
                                                          .dial_local = local_transport_dial_here,
                                                          .dial_context = link->host->links});
    uri_free(&uri);
}

/* As on RabbitMQ, a URI without a vhost means the downstream's. False after noting an error. */
static bool read_uris(struct federation_link *link, struct uri *uris, size_t count)
{
    struct problem problem = {"the upstream has no URI"};
    bool are_valid = count > 0;
    for (size_t i = 0; are_valid && i < count; i++) {
        are_valid =
            uri_parse(&uris[i], json_text(json_array_get(link->upstream.uris, i)), &problem);
        if (are_valid && !uris[i].vhost)
            uris[i].vhost = format_text("%.*s", PRINT_BYTES(link->ends.downstream.vhost));
    }
    if (!are_valid)
        note_error(link, bytes_of_text(problem.text));
    return are_valid;
}

void federation_link_dial(struct federation_link *link, struct bytes policy)
{
    char *name = format_text("Federation link (upstream: %.*s, policy: %.*s)",
                             PRINT_BYTES(link->upstream.name), PRINT_BYTES(policy));
    size_t count = json_array_size(link->upstream.uris);
    struct uri *uris = allocate_zeroed((count + 1) * sizeof *uris);
    if (read_uris(link, uris, count)) {
        struct client_settings settings = {.uris = uris,
                                           .uri_count = count,
                                           .reconnect_ms = link->upstream.reconnect_ms,
                                           .connection_name = name,
                                           .budget = link->host->budget,
                                           .dial_local = local_transport_dial,
                                           .dial_context = link->host->links};
        link->remote = client_create(link->host->links->base, &settings);
        link->remote_watcher.notice = on_remote_event;
        client_watch(link->remote, &link->remote_watcher);
        create_local_client(link, name);
    }
    for (size_t i = 0; i < count; i++)
        uri_free(&uris[i]);
    free(uris);
    free(name);
}

struct federation_link *federation_link_create(struct link_host *host, const struct link_kind *kind,
                                               struct vhost *vhost, struct target *target,
                                               struct upstream upstream)
{
    struct federation_link *link = allocate_zeroed(kind->size);
    *link = (struct federation_link){
        .kind = kind,
        .host = host,
        .target = target,
        .upstream = upstream,
        .ends = {.upstream = {bytes_copy(NO_BYTES), bytes_copy(NO_BYTES)},
                 .downstream = {bytes_copy(bytes_of_text(configuration_cluster_name(host->broker))),
                                bytes_copy(vhost->name)},
                 .uri = bytes_copy(NO_BYTES),
                 .name = bytes_copy(target->name),
                 .max_hops = upstream.max_hops},
        .label = bytes_of_text(format_text("the federation link of " RESOURCE " to upstream '%.*s'",
                                           PRINT_RESOURCE(kind->name, target->name, vhost),
                                           PRINT_BYTES(upstream.name))),
    };
    list_init(&link->in_owner);
    link->report = link_report_create(kind->name, &link->ends, &upstream);
    note_attempt(link, 0);
    enter_status(link, LINK_STARTING, NULL);
    return link;
}

static void on_still_withheld(struct timer *timer)
{
    note_error(CONTAINER_OF(timer, struct federation_link, timer), BYTES(WITHHELD_DIAL_REASON));
}

/* Every link is withheld until the database is known to be no copy, so at first that is no error.
 */
void federation_link_withhold(struct federation_link *link)
{
    link->is_withheld = true;
    link->timer.fire = on_still_withheld;
    timer_set(clock_of(link), &link->timer, clock_of(link)->now + VERDICT_MS);
}

static void on_stop_overdue(struct timer *timer)
{
    federation_link_free(CONTAINER_OF(timer, struct federation_link, timer));
}

void federation_link_stop(struct federation_link *link, bool cleans_up)
{
    bool was_connected = link->is_connected;
    struct setup clean_up = {0};
    link->owes_clean_up =
        link->remote && cleans_up && link->upstream.cleans_up && link->kind->add_clean_up;
    link->is_cleaning_up = was_connected && link->owes_clean_up;
    if (link->is_cleaning_up)
        link->kind->add_clean_up(link, &clean_up);
    end_setup(link);
    link_report_removal(&link->report, link->host->broker);
    link->target = NULL;
    link->timer.fire = on_stop_overdue;
    list_move_to_end(&link->host->stopping, &link->in_owner);
    timer_set(clock_of(link), &link->timer, clock_of(link)->now + (was_connected ? STOP_MS : 0));
    if (!was_connected)
        return;
    log_info("%.*s disconnects%s", PRINT_BYTES(link->label),
             link->is_cleaning_up ? ", and deletes its queue upstream" : "");
    if (link->is_cleaning_up) {
        free_shovel(link);
        link->run = setup_start(link->remote, &clean_up, on_cleaned_up, link);
        setup_free(&clean_up);
    } else if (link->shovel) {
        shovel_stop(link->shovel);
    } else {
        client_close(link->remote);
    }
}

void federation_link_free(struct federation_link *link)
{
    if (link->owes_clean_up)
        log_warning("%.*s ends without an answer from %.*s: a queue that it has there stays, and "
                    "fills until it is deleted",
                    PRINT_BYTES(link->label), PRINT_BYTES(link->ends.uri));
    end_setup(link);
    free_shovel(link);
    if (link->remote)
        client_unwatch(link->remote, &link->remote_watcher);
    client_free(link->remote);
    client_free(link->local);
    timer_cancel(clock_of(link), &link->timer);
    list_remove(&link->in_owner);
    upstream_free(&link->upstream);
    link_report_free(&link->report);
    const struct link_ends *ends = &link->ends;
    const struct bytes copies[] = {link->label,
                                   ends->uri,
                                   ends->name,
                                   ends->upstream.cluster_name,
                                   ends->upstream.vhost,
                                   ends->downstream.cluster_name,
                                   ends->downstream.vhost};
    for (size_t i = 0; i < COUNT_OF(copies); i++)
        bytes_free(copies[i]);
    free(link);
}
