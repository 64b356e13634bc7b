#include "broker/action/report.h"

enum { MOST_LISTED_IDS = 1000 };

static const char *const count_names[ACTION_VERB_COUNT] = {"removed", "moved", "returned",
                                                           "replayed"};

static const char *const reason_names[LEFT_REASON_COUNT] = {"unacked", "not_found", "no_room",
                                                            "no_x_death", "queue_gone"};

void report_note_found(struct action *action, int64_t id)
{
    const int64_t *found = message_filter_find_id(&action->filter, id);
    if (!found)
        return;
    if (!action->choice.is_found)
        action->choice.is_found = allocate_zeroed(action->filter.id_count * sizeof(bool));
    action->choice.is_found[found - action->filter.ids] = true;
}

static void add_id(struct left_messages *left, int64_t id)
{
    if (!left->ids)
        left->ids = json_array();
    if (left->count++ < MOST_LISTED_IDS)
        json_array_append_new(left->ids, json_integer(id));
}

void report_note_left(struct choice *choice, enum left_reason reason, int64_t id)
{
    add_id(&choice->left[reason], id);
}

static json_t *left_to_json(const struct action *action)
{
    const struct choice *choice = &action->choice;
    struct left_messages missing = {0};
    for (size_t i = 0; i < action->filter.id_count; i++)
        if (!choice->is_found || !choice->is_found[i])
            add_id(&missing, action->filter.ids[i]);
    json_t *object = json_object();
    for (enum left_reason reason = 0; reason < LEFT_REASON_COUNT; reason++) {
        const struct left_messages *left =
            reason == LEFT_NOT_FOUND ? &missing : &choice->left[reason];
        if (left->count)
            json_object_set_new(
                object, reason_names[reason],
                json_pack("{s:I, s:O}", "count", (json_int_t)left->count, "ids", left->ids));
    }
    json_decref(missing.ids);
    return object;
}

json_t *report_to_json(const struct action *action)
{
    const char *verb = count_names[action->verb];
    json_int_t count = action->choice.count;
    json_int_t refused = action->choice.left[LEFT_NO_ROOM].count;
    json_t *report = json_pack("{s:I, s:o}", verb, count, "left", left_to_json(action));
    if (refused) {
        json_object_set_new(report, "error", json_string("no_room"));
        json_object_set_new(report, "reason",
                            json_sprintf("%lld were %s, and %lld were not: the target is full",
                                         count, verb, refused));
    }
    return report;
}
