#include "broker/session/session.h"

#include "broker/auth/user.h"
#include "broker/session/admission.h"
#include "broker/session/event.h"

struct session *session_open(struct client *client, void *owner)
{
    struct session *session = allocate_zeroed(sizeof *session);
    session->client = client;
    session->broker = client->vhost->broker;
    session->journal = client->vhost->journal;
    session->owner = owner;
    session->references = 1;
    list_init(&session->consumer_turns);
    list_init(&session->confirms.link);
    list_init(&session->waiting);
    list_append(&client->sessions, &session->link);
    admission_add_channels(client, 1);
    return session;
}

void session_release(struct session *session)
{
    if (--session->references)
        return;
    range_set_free(&session->confirms.tags_in_store);
    range_set_free(&session->awaited_tickets);
    known_keys_clear(&session->known_keys);
    free(session);
}

char *session_name(const struct session *session)
{
    char *connection = client_name(session->client);
    char *name = format_text("%s (%u)", connection, session->number);
    free(connection);
    return name;
}

struct bytes session_user_name(const struct session *session)
{
    const struct client *client = session ? session->client : NULL;
    if (client && client->user)
        return client->user->name;
    return client && client->acts_for.size ? client->acts_for : BY_THE_SERVER;
}

void session_count(struct session *session, enum traffic_kind kind, size_t count)
{
    struct broker *broker = session->broker;
    traffic_add(&session->traffic, &broker->clock, kind, count);
    traffic_add(&session->client->vhost->traffic, &broker->clock, kind, count);
    broker->ever.traffic[kind] += count;
}

void session_depend_on(struct session *session, uint64_t ticket)
{
    if (session_is_caught_up(session))
        range_set_free(&session->awaited_tickets);
    if (!journal_is_complete(session->journal, ticket))
        range_set_add(&session->awaited_tickets, (int64_t)ticket, (int64_t)ticket + 1);
}

void session_wait(struct session *session, enum wait_for what)
{
    session->awaits_catching_up = what == WAIT_TO_CATCH_UP;
    list_enlist(&session->broker->waiting_sessions, &session->waiting);
}
