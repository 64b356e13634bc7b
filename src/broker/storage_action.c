/* The part of storage.h that concerns actions. */

#include "broker/action/choice.h"
#include "broker/action/report.h"

struct action_options storage_begin_action(struct action *action)
{
    if (action->source->is_stored)
        choice_clear(action);
    action->choice.given = 0;
    return (struct action_options){.filter = &action->filter,
                                   .needs_messages = choice_needs_messages(action),
                                   .offers_done = action->verb == ACTION_REPLAY,
                                   .reaches_subscribers = action->reaches_subscribers,
                                   .request = action->request};
}

bool storage_offer(struct action *action, const struct offer *offer)
{
    return choice_offer(action, offer);
}

/* Those of a source in memory are kept, as nothing would choose them again. */
bool storage_next_addition(struct action *action, struct addition *addition)
{
    struct choice *choice = &action->choice;
    if (choice->given == choice->for_store.count)
        return false;
    *addition = *RING_AT(&choice->for_store, choice->given, struct addition);
    if (action->source->is_stored) {
        RING_POP(&choice->for_store, struct addition);
    } else {
        message_retain(addition->message);
        choice->given++;
    }
    return true;
}

const char *storage_action_obstacle(const struct action *action)
{
    return choice_obstacle(action);
}

json_t *storage_action_report(const struct action *action)
{
    return report_to_json(action);
}
