#include "admin/calls/delayed_counts.h"

#include "admin/calls/vhost_questions.h"
#include "broker/exchange/exchange.h"

enum { TIMEOUT_MS = 2000 };

static bool has_delayer(const struct vhost *vhost)
{
    map_for_each (exchange, &vhost->exchanges, struct exchange)
        if (exchange->delays)
            return true;
    return false;
}

/* `counts` is by each exchange's name in base64. */
static void note_counts(struct vhost *vhost, const json_t *arguments, const json_t *counts)
{
    (void)arguments;
    struct buffer key = {0};
    map_for_each (exchange, &vhost->exchanges, struct exchange) {
        if (!exchange->delays)
            continue;
        key.size = 0;
        buffer_add_base64(&key, exchange->target.name);
        exchange->delayed.is_known = counts != NULL;
        exchange->delayed.count =
            json_integer_value(json_object_getn(counts, (const char *)key.data, key.size));
    }
    buffer_free(&key);
}

void delayed_counts_refresh(struct call *call, void (*then)(struct call *call))
{
    static const struct vhost_question question = {"count_delayed", TIMEOUT_MS, note_counts};
    json_t *all = json_array();
    map_for_each (vhost, &call->broker->vhosts, struct vhost)
        if (call_covers(call, vhost->name, TAG_MONITORING) && has_delayer(vhost))
            json_array_append_new(all, json_pack("{s:o}", "vhost", json_from_bytes(vhost->name)));
    vhost_questions_ask(call, &question, all, then);
}
