#include "broker/session/confirm.h"

struct outcome confirms_enable(struct session *session)
{
    if (session->tx.enabled)
        return refuse(REPLY_PRECONDITION_FAILED, "cannot switch from tx to confirm mode");
    session->confirms.enabled = true;
    return DONE;
}

void confirms_flush(struct session *session)
{
    struct confirms *confirms = &session->confirms;
    if (confirms->run_length)
        session->client->events->confirm(session, confirms->run_end, confirms->run_length > 1,
                                         true);
    confirms->run_length = 0;
    list_remove(&confirms->link);
}

static void confirm(struct session *session, uint64_t tag, bool accepted, bool may_join_run)
{
    session_count(session, TRAFFIC_CONFIRM, accepted);
    if (accepted && may_join_run) {
        session->confirms.run_end = tag;
        session->confirms.run_length++;
        list_enlist(&session->broker->confirming_sessions, &session->confirms.link);
        return;
    }
    confirms_flush(session);
    session->client->events->confirm(session, tag, false, accepted);
}

void confirm_unroutable(struct session *session, uint64_t tag)
{
    confirm(session, tag, true, false);
}

void confirm_now(struct session *session, uint64_t tag, bool accepted)
{
    confirm(session, tag, accepted, session->confirms.in_store == 0);
}

void confirm_later(struct session *session, uint64_t tag)
{
    session->confirms.in_store++;
    range_set_add(&session->confirms.tags_in_store, (int64_t)tag, (int64_t)tag + 1);
}

void confirm_stored(struct session *session, uint64_t tag, bool accepted)
{
    session->confirms.in_store--;
    session->confirms.last_was_nacked |= !accepted;
    bool is_oldest = range_set_least(&session->confirms.tags_in_store) == (int64_t)tag;
    range_set_remove(&session->confirms.tags_in_store, (int64_t)tag, (int64_t)tag + 1);
    confirm(session, tag, accepted, is_oldest);
}
