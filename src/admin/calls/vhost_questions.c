#include "admin/calls/vhost_questions.h"

#include "admin/calls/store_query.h"
#include "broker/vhost.h"
#include "codec/json.h"

/* Lasts until the database answers, which may be after the call has gone on without it. */
struct asking {
    struct broker *broker;
    struct call *call;
    void (*then)(struct call *call);
    const struct vhost_question *question;
    json_t *all_arguments;
    size_t next;
    struct timer timeout;
};

static void note_next(struct asking *asking, const json_t *answer)
{
    const json_t *arguments = json_array_get(asking->all_arguments, asking->next++);
    struct vhost *vhost =
        arguments ? MAP_FIND(&asking->broker->vhosts, json_bytes(arguments, "vhost"), struct vhost)
                  : NULL;
    if (vhost)
        asking->question->note(vhost, arguments, answer);
}

static void go_on(struct timer *timer)
{
    struct asking *asking = CONTAINER_OF(timer, struct asking, timeout);
    struct call *call = asking->call;
    timer_cancel(&asking->broker->clock, timer);
    asking->call = NULL;
    while (asking->next < json_array_size(asking->all_arguments))
        note_next(asking, NULL);
    if (call)
        asking->then(call);
}

static void ask_next(struct asking *asking);

static void on_answered(void *context, json_t *answer, const char *failure)
{
    note_next(context, failure ? NULL : answer);
    ask_next(context);
}

static void ask_next(struct asking *asking)
{
    const json_t *arguments = json_array_get(asking->all_arguments, asking->next);
    if (arguments) {
        store_query(asking->broker, asking->question->name, arguments, on_answered, asking);
        return;
    }
    go_on(&asking->timeout);
    json_decref(asking->all_arguments);
    free(asking);
}

void vhost_questions_ask(struct call *call, const struct vhost_question *question,
                         json_t *all_arguments, void (*then)(struct call *call))
{
    struct broker *broker = call->broker;
    struct asking *asking = allocate(sizeof *asking);
    *asking = (struct asking){broker, call, then, question, all_arguments, 0, {.fire = go_on}};
    timer_set(&broker->clock, &asking->timeout, broker->clock.now + question->timeout_ms);
    ask_next(asking);
}
