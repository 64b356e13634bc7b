#include "client/setup.h"

/* A step is its kind, and two long strings: the method, and a detail. */
enum step_kind {
    STEP_PLAIN,
    STEP_UNLESS_FOUND, /* the method is the passive declare, and the detail the real one */
    STEP_REFUSED,      /* the detail is how the refusal begins */
};

struct step {
    enum step_kind kind;
    struct bytes method, detail;
};

struct setup_run {
    struct amqp_client *client;
    struct client_channel *channel;
    struct setup setup;
    struct bytes rest; /* the steps after the present one */
    struct step step;
    size_t begun; /* how many steps have */
    struct buffer queue;
    setup_done_fn *done;
    void *context;
};

static void add_method(struct setup *setup, uint32_t method, const void *fields,
                       struct bytes arguments)
{
    size_t start = buffer_begin_length(&setup->steps);
    method_encode(&setup->steps, method, fields, arguments);
    buffer_end_length(&setup->steps, start);
}

void setup_add(struct setup *setup, uint32_t method, const void *fields, struct bytes arguments)
{
    buffer_add_u8(&setup->steps, STEP_PLAIN);
    add_method(setup, method, fields, arguments);
    buffer_add_long_string(&setup->steps, NO_BYTES);
}

void setup_add_unless_found(struct setup *setup, uint32_t method, const void *fields,
                            struct bytes arguments)
{
    buffer_add_u8(&setup->steps, STEP_UNLESS_FOUND);
    if (method == AMQP_QUEUE_DECLARE_METHOD) {
        const amqp_queue_declare_t *declare = fields;
        add_method(setup, method, &(amqp_queue_declare_t){.queue = declare->queue, .passive = true},
                   NO_BYTES);
    } else {
        const amqp_exchange_declare_t *declare = fields;
        add_method(setup, method,
                   &(amqp_exchange_declare_t){.exchange = declare->exchange, .passive = true},
                   NO_BYTES);
    }
    add_method(setup, method, fields, arguments);
}

void setup_add_refused(struct setup *setup, uint32_t method, const void *fields, const char *text)
{
    buffer_add_u8(&setup->steps, STEP_REFUSED);
    add_method(setup, method, fields, NO_BYTES);
    buffer_add_long_string(&setup->steps, bytes_of_text(text));
}

struct setup setup_copy(const struct setup *setup)
{
    struct setup copy = {0};
    if (setup->steps.size)
        buffer_add(&copy.steps, buffer_bytes(&setup->steps));
    return copy;
}

void setup_free(struct setup *setup)
{
    buffer_free(&setup->steps);
}

void setup_abandon(struct setup_run *run)
{
    if (!run)
        return;
    client_channel_close(run->channel);
    setup_free(&run->setup);
    buffer_free(&run->queue);
    free(run);
}

static void finish(struct setup_run *run, enum setup_outcome outcome, const struct reply *reply)
{
    struct setup_run ended = *run;
    run->queue = (struct buffer){0};
    setup_abandon(run);
    ended.done(ended.context,
               &(struct setup_result){outcome, ended.begun - 1,
                                      reply ? *reply : (struct reply){.text = NO_BYTES},
                                      buffer_bytes(&ended.queue)});
    buffer_free(&ended.queue);
}

static bool take_step(struct setup_run *run)
{
    struct bytes kind;
    if (!take_bytes(&run->rest, 1, &kind))
        return false;
    run->step.kind = kind.data[0];
    run->begun++;
    return take_long_string(&run->rest, &run->step.method) &&
           take_long_string(&run->rest, &run->step.detail);
}

static bool on_method(void *context, uint32_t method, struct bytes fields);
static void on_closed(void *context, const struct reply *reply);

static bool send_step(struct setup_run *run)
{
    static const struct client_channel_calls calls = {on_method, NULL, on_closed};
    if (!run->channel)
        run->channel = client_channel_open(run->client, &calls, run);
    if (run->channel)
        client_send_encoded(run->channel, run->step.method);
    return run->channel;
}

static void go_on(struct setup_run *run)
{
    if (!take_step(run))
        finish(run, SETUP_DONE, NULL);
    else if (!send_step(run))
        finish(run, SETUP_LOST, NULL);
}

static bool on_method(void *context, uint32_t method, struct bytes fields)
{
    struct setup_run *run = context;
    struct declared_queue queue;
    if (method == AMQP_QUEUE_DECLARE_OK_METHOD) {
        if (!read_declared_queue(fields, &queue))
            return false;
        run->queue.size = 0;
        buffer_add(&run->queue, queue.name);
    }
    if (run->step.kind == STEP_REFUSED)
        finish(run, SETUP_REFUSED, NULL);
    else
        go_on(run);
    return true;
}

static void on_closed(void *context, const struct reply *reply)
{
    struct setup_run *run = context;
    run->channel = NULL;
    if (!reply) {
        finish(run, SETUP_LOST, NULL);
    } else if (run->step.kind == STEP_UNLESS_FOUND && reply->code == REPLY_NOT_FOUND) {
        run->step = (struct step){STEP_PLAIN, run->step.detail, NO_BYTES};
        if (!send_step(run))
            finish(run, SETUP_LOST, NULL);
    } else if (run->step.kind == STEP_REFUSED && bytes_start_with(reply->text, run->step.detail)) {
        go_on(run);
    } else {
        finish(run, SETUP_REFUSED, reply);
    }
}

struct setup_run *setup_start(struct amqp_client *client, const struct setup *setup,
                              setup_done_fn *done, void *context)
{
    struct setup_run *run = allocate(sizeof *run);
    *run = (struct setup_run){
        .client = client, .setup = setup_copy(setup), .done = done, .context = context};
    run->rest = buffer_bytes(&run->setup.steps);
    if (take_step(run) && send_step(run))
        return run;
    setup_abandon(run);
    return NULL;
}
