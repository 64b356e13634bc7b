#include "federation/exchange_link.h"

#include "broker/configuration.h"
#include "broker/exchange/binding.h"
#include "federation/binder.h"

enum side { SIDE_A, SIDE_B, SIDE_COUNT };

/* What the setup that is under way does. They come in this order. */
enum step {
    DECLARE_QUEUE,
    FIND_QUEUE, /* only if the declare was refused for its arguments */
    FIND_A,
    FIND_B,
    DECLARE_SOURCE,
    DECLARE_INTERNAL,
    BIND_QUEUE,
    DELETE_OLD, /* once the binder has caught up */
};

struct exchange_link {
    struct federation_link link;
    enum step step;
    struct buffer queue;
    struct buffer internal[SIDE_COUNT];
    bool exists[SIDE_COUNT];
    enum side side;        /* that is being filled, or is in use */
    bool has_plain_fanout; /* the upstream lacks x-federation-upstream */
    struct problem queue_refusal;
    struct binder *binder;
};

static void take_step(struct exchange_link *self, enum step step);

static struct exchange_link *self_of(const struct federation_link *link)
{
    return CONTAINER_OF(link, struct exchange_link, link);
}

static enum side other_side(const struct exchange_link *self)
{
    return self->side == SIDE_A ? SIDE_B : SIDE_A;
}

static amqp_bytes_t name_in(const struct buffer *buffer)
{
    return to_amqp(buffer_bytes(buffer));
}

static void add_after(struct buffer *name, const char *separator, struct bytes part)
{
    buffer_add(name, bytes_of_text(separator));
    buffer_add(name, part);
}

static void choose_names(struct exchange_link *self)
{
    const struct link_ends *ends = &self->link.ends;
    struct bytes source = self->link.upstream.source;
    add_after(&self->queue, "federation: ", source);
    add_after(&self->queue, " -> ", ends->downstream.cluster_name);
    bool is_same_vhost = bytes_equal(ends->downstream.vhost, ends->upstream.vhost);
    if (!is_same_vhost)
        add_after(&self->queue, ":", ends->downstream.vhost);
    if (!is_same_vhost || !bytes_equal(ends->name, source))
        add_after(&self->queue, ":", ends->name);
    for (enum side side = SIDE_A; side < SIDE_COUNT; side++) {
        buffer_add(&self->internal[side], buffer_bytes(&self->queue));
        buffer_add(&self->internal[side], side == SIDE_A ? BYTES(" A") : BYTES(" B"));
    }
}

static void add_queue(const struct exchange_link *self, struct setup *setup, bool is_passive)
{
    const struct upstream *upstream = &self->link.upstream;
    struct buffer arguments = {0};
    if (upstream->expires != NOT_GIVEN)
        table_add_integer(&arguments, "x-expires", 'l', upstream->expires);
    if (upstream->message_ttl != NOT_GIVEN)
        table_add_integer(&arguments, "x-message-ttl", 'l', upstream->message_ttl);
    table_add_string(&arguments, PURPOSE_ARGUMENT, BYTES("federation"));
    table_add_string(&arguments, "x-queue-type", upstream->queue_type);
    setup_add(setup, AMQP_QUEUE_DECLARE_METHOD,
              &(amqp_queue_declare_t){
                  .queue = name_in(&self->queue), .passive = is_passive, .durable = true},
              buffer_bytes(&arguments));
    buffer_free(&arguments);
}

static void add_source(const struct exchange_link *self, struct setup *setup)
{
    const struct exchange *exchange = target_exchange(self->link.target);
    setup_add_unless_found(
        setup, AMQP_EXCHANGE_DECLARE_METHOD,
        &(amqp_exchange_declare_t){.exchange = to_amqp(self->link.upstream.source),
                                   .type = amqp_cstring_bytes(exchange->type->name),
                                   .durable = exchange->durable,
                                   .auto_delete = exchange->auto_delete},
        exchange->arguments);
}

static void add_internal(const struct exchange_link *self, struct setup *setup)
{
    const struct link_ends *ends = &self->link.ends;
    const struct exchange_type *type =
        self->has_plain_fanout ? &fanout_exchange : &federation_upstream_exchange;
    struct buffer arguments = {0};
    if (!self->has_plain_fanout) {
        table_add_integer(&arguments, MAX_HOPS_ARGUMENT, 'l', ends->max_hops);
        table_add_string(&arguments, DOWNSTREAM_NAME_ARGUMENT, ends->downstream.cluster_name);
        table_add_string(&arguments, DOWNSTREAM_VHOST_ARGUMENT, ends->downstream.vhost);
    }
    table_add_string(&arguments, PURPOSE_ARGUMENT, BYTES("federation"));
    setup_add(setup, AMQP_EXCHANGE_DECLARE_METHOD,
              &(amqp_exchange_declare_t){.exchange = name_in(&self->internal[self->side]),
                                         .type = amqp_cstring_bytes(type->name),
                                         .durable = true,
                                         .auto_delete = true,
                                         .internal = true},
              buffer_bytes(&arguments));
    buffer_free(&arguments);
}

static void add_delete(const struct exchange_link *self, struct setup *setup, enum side side)
{
    setup_add(setup, AMQP_EXCHANGE_DELETE_METHOD,
              &(amqp_exchange_delete_t){.exchange = name_in(&self->internal[side])}, NO_BYTES);
}

static void add_step(const struct exchange_link *self, struct setup *setup)
{
    switch (self->step) {
    case DECLARE_QUEUE:
    case FIND_QUEUE:
        add_queue(self, setup, self->step == FIND_QUEUE);
        break;
    case FIND_A:
    case FIND_B:
        setup_add(setup, AMQP_EXCHANGE_DECLARE_METHOD,
                  &(amqp_exchange_declare_t){
                      .exchange = name_in(&self->internal[self->step == FIND_A ? SIDE_A : SIDE_B]),
                      .passive = true},
                  NO_BYTES);
        break;
    case DECLARE_SOURCE:
        add_source(self, setup);
        break;
    case DECLARE_INTERNAL:
        add_internal(self, setup);
        break;
    case BIND_QUEUE:
        setup_add(setup, AMQP_QUEUE_BIND_METHOD,
                  &(amqp_queue_bind_t){.queue = name_in(&self->queue),
                                       .exchange = name_in(&self->internal[self->side])},
                  NO_BYTES);
        break;
    case DELETE_OLD:
        add_delete(self, setup, other_side(self));
        break;
    }
}

static void count_binding(struct federation_link *link, const struct binding *binding,
                          int difference)
{
    struct exchange_link *self = self_of(link);
    struct buffer arguments = {0};
    if (self->binder && hop_add_to_binding(&link->ends, self->side == SIDE_A ? 'A' : 'B',
                                           binding->arguments, &arguments))
        binder_count(self->binder, binding->key, buffer_bytes(&arguments), difference);
    buffer_free(&arguments);
}

static void on_bindings_in_place(void *context)
{
    take_step(context, DELETE_OLD);
}

static void on_binding_refused(void *context, struct bytes cause)
{
    federation_link_fail(context, cause);
}

static void start_binder(struct exchange_link *self)
{
    static const struct binder_calls calls = {on_bindings_in_place, on_binding_refused};
    struct federation_link *link = &self->link;
    self->binder = binder_create(link->remote, &link->host->broker->clock, link->upstream.source,
                                 buffer_bytes(&self->internal[self->side]), &calls, self);
    if (!self->binder) {
        federation_link_fail(link, BYTES("the upstream allows no more channels"));
        return;
    }
    map_for_each (binding, &target_exchange(link->target)->bindings, struct binding)
        count_binding(link, binding, 1);
}

static void stop_binder(struct exchange_link *self)
{
    binder_free(self->binder);
    self->binder = NULL;
}

/* Both exchanges exist if the last switch was cut short, and either may be the whole one. Then A is
 * filled as it is, which makes B needless, and a switch to a new B follows. */
static void after_deleting_old(struct exchange_link *self)
{
    if (!self->exists[self->side]) {
        federation_link_note_set_up(&self->link);
        return;
    }
    stop_binder(self);
    self->side = other_side(self);
    self->exists[self->side] = false;
    take_step(self, DECLARE_INTERNAL);
}

static void after_success(struct exchange_link *self)
{
    struct federation_link *link = &self->link;
    switch (self->step) {
    case FIND_QUEUE:
        log_warning("%.*s uses its queue upstream as it is: %s", PRINT_BYTES(link->label),
                    self->queue_refusal.text);
        __attribute__((fallthrough));
    case DECLARE_QUEUE:
        federation_link_start_shovel(link,
                                     (struct shovel_settings){.queue = buffer_bytes(&self->queue)});
        take_step(self, FIND_A);
        break;
    case DECLARE_SOURCE:
        self->side = self->exists[SIDE_B] ? SIDE_A : SIDE_B;
        take_step(self, self->exists[self->side] ? BIND_QUEUE : DECLARE_INTERNAL);
        break;
    case BIND_QUEUE:
        start_binder(self);
        break;
    case DELETE_OLD:
        after_deleting_old(self);
        break;
    default:
        take_step(self, self->step + 1);
    }
}

static void after_refusal(struct exchange_link *self, struct reply reply)
{
    bool is_unfit = reply.code == REPLY_PRECONDITION_FAILED;
    if (self->step == DECLARE_QUEUE && is_unfit) {
        problem_set(&self->queue_refusal, "%.*s", PRINT_BYTES(reply.text));
        take_step(self, FIND_QUEUE);
    } else if (self->step == FIND_QUEUE) {
        federation_link_fail(&self->link, bytes_of_text(self->queue_refusal.text));
    } else if ((self->step == FIND_A || self->step == FIND_B) && reply.code == REPLY_NOT_FOUND) {
        take_step(self, self->step + 1);
    } else if (self->step == DECLARE_INTERNAL && is_unfit && !self->has_plain_fanout) {
        self->has_plain_fanout = true;
        take_step(self, DECLARE_INTERNAL);
    } else {
        federation_link_fail(&self->link, reply.text);
    }
}

static void on_step_done(void *context, const struct setup_result *result)
{
    struct exchange_link *self = context;
    self->link.run = NULL;
    if (self->step == FIND_A || self->step == FIND_B)
        self->exists[self->step == FIND_A ? SIDE_A : SIDE_B] = result->outcome == SETUP_DONE;
    if (result->outcome == SETUP_DONE)
        after_success(self);
    else if (result->outcome == SETUP_REFUSED)
        after_refusal(self, result->reply);
}

static void take_step(struct exchange_link *self, enum step step)
{
    struct setup setup = {0};
    self->step = step;
    add_step(self, &setup);
    federation_link_run(&self->link, &setup, on_step_done);
}

/* Hops and the queue upstream know a broker only by its name. One hop to one downstream works even
 * so, and the upstream may be this very broker, which is why this is no error. */
static const char *doubt_about_name(const struct link_ends *ends)
{
    if (bytes_are(ends->downstream.cluster_name, SHARED_CLUSTER_NAME))
        return "every database from release 0.1.0 has the cluster name '" SHARED_CLUSTER_NAME "'. "
               "Brokers of one name drop each other's forwarded messages as a cycle, and share one "
               "queue upstream: set another with PUT /api/cluster-name";
    if (bytes_equal(ends->downstream.cluster_name, ends->upstream.cluster_name) &&
        bytes_equal(ends->downstream.vhost, ends->upstream.vhost))
        return "the upstream has this cluster's name and vhost, so the messages that it has from "
               "there by other links are dropped as a cycle. If it is another broker, set another "
               "name with PUT /api/cluster-name";
    return NULL;
}

static void on_connected(struct federation_link *link)
{
    struct exchange_link *self = self_of(link);
    federation_link_warn(link, doubt_about_name(&link->ends));
    choose_names(self);
    if (self->internal[SIDE_A].size > UINT8_MAX)
        federation_link_fail(link, BYTES("the names for the upstream have more than 255 bytes"));
    else
        take_step(self, DECLARE_QUEUE);
}

static void on_disconnected(struct federation_link *link)
{
    struct exchange_link *self = self_of(link);
    /* RabbitMQ 3 ends the connection for a type that it lacks. */
    self->has_plain_fanout = self->step == DECLARE_INTERNAL &&
                             client_status(link->remote)->close_code == REPLY_COMMAND_INVALID;
    stop_binder(self);
    buffer_free(&self->queue);
    buffer_free(&self->internal[SIDE_A]);
    buffer_free(&self->internal[SIDE_B]);
}

static void add_clean_up(const struct federation_link *link, struct setup *setup)
{
    const struct exchange_link *self = self_of(link);
    add_delete(self, setup, SIDE_A);
    add_delete(self, setup, SIDE_B);
    setup_add(setup, AMQP_QUEUE_DELETE_METHOD,
              &(amqp_queue_delete_t){.queue = name_in(&self->queue)}, NO_BYTES);
}

/* The hops are checked here too, for an upstream with a plain fanout exchange. */
static bool route(struct federation_link *link, const struct arrival *arrival,
                  struct shovel_publish *publish, struct buffer *headers)
{
    const struct link_ends *ends = &link->ends;
    if (!hops_allow(arrival->headers, ends->max_hops, ends->downstream))
        return false;
    publish->exchange = ends->name;
    hop_add_to_exchange_message(ends, arrival, headers);
    return true;
}

const struct link_kind exchange_link_kind = {.name = "exchange",
                                             .size = sizeof(struct exchange_link),
                                             .connected = on_connected,
                                             .route = route,
                                             .disconnected = on_disconnected,
                                             .add_clean_up = add_clean_up,
                                             .count_binding = count_binding};
