/* The shovel's core and the client under it, between two brokers that the tests speak for. */
#include "amqp/output.h"
#include "codec/properties.h"
#include "fake_broker.h"
#include "shovel/shovel.h"
#include "test.h"

#define NO_PROPERTIES BYTES("\0\0")

struct scene {
    struct event_base *base;
    struct fake_broker source, target;
    struct shovel *shovel;
    unsigned events[SHOVEL_ENDED + 1];
    bool frees_when_settled;
};

static void run(struct scene *scene)
{
    for (bool is_busy = true; is_busy;) {
        is_busy = fake_broker_step(&scene->source);
        is_busy |= fake_broker_step(&scene->target) || scene->source.unread.size;
    }
}

/* For what follows a delay. */
static void run_until_heard(struct scene *scene, const struct fake_broker *broker)
{
    for (run(scene); !broker->heard.size; run(scene))
        if (event_base_loop(scene->base, EVLOOP_ONCE))
            break;
}

static void on_notice(void *context, const struct shovel_notice *notice)
{
    struct scene *scene = context;
    scene->events[notice->event]++;
    if (notice->event == SHOVEL_SETTLED && scene->frees_when_settled) {
        shovel_free(scene->shovel);
        client_free(scene->source.client);
        client_free(scene->target.client);
        scene->shovel = NULL;
        scene->source.client = scene->target.client = NULL;
    }
}

static bool skip_dashes(void *context, const struct client_message *message,
                        struct shovel_publish *publish)
{
    (void)context;
    (void)publish;
    return !bytes_are(message->body, "-");
}

static struct scene *start(struct shovel_settings settings, uint32_t ready)
{
    struct scene *scene = allocate_zeroed(sizeof *scene);
    scene->base = event_base_new();
    fake_broker_init(&scene->source, scene->base, 1);
    fake_broker_init(&scene->target, scene->base, 1);
    scene->source.ready = ready;
    settings.source = scene->source.client;
    settings.target = scene->target.client;
    settings.queue = BYTES("q");
    settings.route = skip_dashes;
    settings.notice = on_notice;
    settings.context = scene;
    scene->shovel = shovel_create(&settings);
    run(scene);
    return scene;
}

static void finish(struct scene *scene)
{
    shovel_free(scene->shovel);
    fake_broker_free(&scene->source);
    fake_broker_free(&scene->target);
    event_base_free(scene->base);
    free(scene);
}

/* One message for each letter. */
static void deliver(struct scene *scene, const char *letters)
{
    for (; *letters; letters++)
        fake_broker_deliver(&scene->source, NO_PROPERTIES, (char[]){*letters, 0});
    run(scene);
}

static void answer(struct scene *scene, uint32_t method, uint64_t tag)
{
    fake_broker_send(&scene->target, method, &(amqp_basic_nack_t){.delivery_tag = tag});
    run(scene);
}

#define EXPECT_HEARD(scene, end, text) EXPECT_TEXT(fake_broker_heard(&(scene)->end), text)

TEST(a_message_is_acked_after_its_confirm_and_a_skipped_one_in_its_place)
{
    struct scene *scene = start((struct shovel_settings){0}, 0);
    deliver(scene, "a-b");
    EXPECT_HEARD(scene, source, "consume ");
    answer(scene, AMQP_BASIC_ACK_METHOD, 1);
    EXPECT_HEARD(scene, target, "a b ");
    EXPECT_HEARD(scene, source, "ack:2 ");
    EXPECT_NUMBER(shovel_status(scene->shovel).skipped, 1);
    finish(scene);
}

TEST(a_nacked_message_goes_again_before_the_next)
{
    struct scene *scene = start((struct shovel_settings){0}, 0);
    deliver(scene, "ab");
    EXPECT_HEARD(scene, target, "a ");
    answer(scene, AMQP_BASIC_NACK_METHOD, 1);
    EXPECT(shovel_status(scene->shovel).state == SHOVEL_BLOCKED);
    run_until_heard(scene, &scene->target);
    answer(scene, AMQP_BASIC_ACK_METHOD, 2);
    EXPECT_HEARD(scene, target, "a b ");
    EXPECT_HEARD(scene, source, "consume ack:1 ");
    finish(scene);
}

TEST(a_broker_that_lets_a_message_overtake_is_reported_and_loses_none)
{
    struct scene *scene = start((struct shovel_settings){0}, 0);
    deliver(scene, "0123456789abcdefxy");
    for (uint64_t tag = 1; tag <= 16; tag++)
        answer(scene, AMQP_BASIC_ACK_METHOD, tag);
    fake_broker_heard(&scene->source);
    fake_broker_heard(&scene->target);
    answer(scene, AMQP_BASIC_NACK_METHOD, 17);
    answer(scene, AMQP_BASIC_ACK_METHOD, 18);
    EXPECT_NUMBER(scene->events[SHOVEL_OVERTAKEN], 1);
    EXPECT_HEARD(scene, source, "");
    run_until_heard(scene, &scene->target);
    answer(scene, AMQP_BASIC_ACK_METHOD, 19);
    EXPECT_HEARD(scene, target, "x ");
    EXPECT_HEARD(scene, source, "ack:18 ");
    finish(scene);
}

TEST(what_a_lost_target_has_not_confirmed_goes_again)
{
    struct scene *scene = start((struct shovel_settings){0}, 0);
    deliver(scene, "a");
    EXPECT_HEARD(scene, target, "a ");
    scene->target.user.ended(scene->target.user.context, "gone");
    run_until_heard(scene, &scene->target);
    EXPECT_HEARD(scene, target, "a ");
    EXPECT_HEARD(scene, source, "consume ");
    finish(scene);
}

TEST(a_length_limits_the_shovel_to_what_the_queue_first_had)
{
    struct scene *scene = start(
        (struct shovel_settings){.limit = SHOVEL_UNTIL_LENGTH, .ack_mode = SHOVEL_ON_PUBLISH}, 2);
    deliver(scene, "abc");
    EXPECT_HEARD(scene, target, "a b ");
    EXPECT_HEARD(scene, source, "consume cancel ack:2 ");
    EXPECT(shovel_status(scene->shovel).state == SHOVEL_FINISHED);
    EXPECT_NUMBER(scene->events[SHOVEL_ENDED], 1);
    finish(scene);

    scene = start((struct shovel_settings){.limit = SHOVEL_UNTIL_LENGTH}, 0);
    EXPECT_HEARD(scene, source, "");
    EXPECT_NUMBER(scene->events[SHOVEL_ENDED], 1);
    finish(scene);
}

TEST(a_paused_shovel_has_no_consumer_and_moves_what_it_holds)
{
    struct scene *scene = start((struct shovel_settings){.starts_paused = true}, 0);
    EXPECT_HEARD(scene, source, "");
    shovel_set_paused(scene->shovel, false);
    run(scene);
    deliver(scene, "a");
    shovel_set_paused(scene->shovel, true);
    answer(scene, AMQP_BASIC_ACK_METHOD, 1);
    EXPECT_HEARD(scene, source, "consume cancel ack:1 ");
    EXPECT(shovel_status(scene->shovel).state == SHOVEL_PAUSED);
    finish(scene);
}

TEST(a_stopped_shovel_acks_what_was_in_flight_and_sends_no_more)
{
    struct scene *scene = start((struct shovel_settings){0}, 0);
    deliver(scene, "ab");
    shovel_stop(scene->shovel);
    run(scene);
    EXPECT_NUMBER(scene->events[SHOVEL_ENDED], 0);
    answer(scene, AMQP_BASIC_ACK_METHOD, 1);
    EXPECT_HEARD(scene, target, "a ");
    EXPECT_HEARD(scene, source, "consume cancel ack:1 ");
    EXPECT(shovel_status(scene->shovel).state == SHOVEL_STOPPED);
    finish(scene);
}

TEST(without_acks_a_stopped_shovel_sends_all_that_it_was_given)
{
    struct scene *scene = start((struct shovel_settings){.ack_mode = SHOVEL_NO_ACK}, 0);
    shovel_stop(scene->shovel);
    deliver(scene, "ab");
    EXPECT_HEARD(scene, target, "a b ");
    EXPECT_HEARD(scene, source, "consume cancel ");
    EXPECT_NUMBER(scene->events[SHOVEL_ENDED], 1);
    finish(scene);
}

TEST(a_hook_may_free_the_shovel_and_its_clients)
{
    struct scene *scene = start((struct shovel_settings){.ack_mode = SHOVEL_ON_PUBLISH}, 0);
    scene->frees_when_settled = true;
    fake_broker_deliver(&scene->source, NO_PROPERTIES, "a");
    fake_broker_deliver(&scene->source, NO_PROPERTIES, "b");
    fake_broker_step(&scene->source);
    event_base_loop(scene->base, EVLOOP_NONBLOCK);
    EXPECT_NUMBER(scene->events[SHOVEL_SETTLED], 1);
    EXPECT(!scene->source.is_dialled && !scene->target.is_dialled);
    finish(scene);
}

TEST(a_header_over_frame_max_is_taken_and_waits_for_a_target_that_takes_it)
{
    struct scene *scene = start((struct shovel_settings){0}, 0);
    static const uint8_t filler[200000];
    struct properties properties = {0};
    struct buffer encoded = {0};
    properties_set(&properties, PROPERTY_HEADERS, bytes_at(filler, sizeof filler));
    properties_encode(&properties, &encoded);
    fake_broker_deliver(&scene->source, buffer_bytes(&encoded), "a");
    deliver(scene, "b");
    EXPECT_NUMBER(scene->events[SHOVEL_TOO_LARGE], 1);
    EXPECT_NUMBER(shovel_status(scene->shovel).held, 2);
    EXPECT_HEARD(scene, target, "");
    buffer_free(&encoded);
    finish(scene);
}

TEST(a_client_reads_nothing_while_too_much_is_held)
{
    struct scene *scene = start((struct shovel_settings){0}, 0);
    client_hold(scene->source.client, CLIENT_HELD_MAX - 1);
    deliver(scene, "a");
    EXPECT(!scene->source.is_reading);
    answer(scene, AMQP_BASIC_ACK_METHOD, 1);
    EXPECT(scene->source.is_reading);
    finish(scene);
}

TEST(a_body_that_is_declared_too_large_drops_the_connection)
{
    struct scene *scene = start((struct shovel_settings){0}, 0);
    fake_broker_send(&scene->source, AMQP_BASIC_DELIVER_METHOD, &(amqp_basic_deliver_t){0});
    frame_add_header(&scene->source.unsent, scene->source.channel, NO_PROPERTIES, UINT64_MAX);
    fake_broker_step(&scene->source);
    EXPECT(client_status(scene->source.client)->state == CLIENT_DOWN);
    finish(scene);
}

TEST(a_client_tries_its_uris_in_turn)
{
    struct event_base *base = event_base_new();
    struct fake_broker broker;
    fake_broker_init(&broker, base, 3);
    for (unsigned attempt = 0; attempt < 5; attempt++) {
        while (broker.dials == attempt)
            event_base_loop(base, EVLOOP_ONCE);
        EXPECT_NUMBER(client_status(broker.client)->uri_index, attempt % 3);
        broker.user.ended(broker.user.context, "refused");
    }
    fake_broker_free(&broker);
    event_base_free(base);
}

static void damage(struct buffer *bytes, unsigned *seed)
{
    for (unsigned count = draw(seed, 3); count; count--)
        bytes->data[draw(seed, (unsigned)bytes->size)] =
            (uint8_t)(draw(seed, 2) ? draw(seed, 256) : draw(seed, 4));
}

/* Passes on what the broker has to say in pieces of any size. */
static void trickle(struct fake_broker *broker, unsigned *seed)
{
    struct bytes rest = buffer_bytes(&broker->unsent), piece;
    while (broker->is_open && rest.size &&
           take_bytes(&rest, 1 + draw(seed, (unsigned)rest.size), &piece)) {
        struct bytes copy = bytes_copy(piece);
        broker->user.received(broker->user.context, copy);
        bytes_free(copy);
    }
    broker->unsent.size = 0;
}

TEST(damaged_frames_never_get_a_message_acked_without_a_confirm)
{
    for (unsigned round = 0, seed = 1; round < 2000; round++) {
        struct scene *scene =
            start((struct shovel_settings){.unroutable = SHOVEL_RETRY_UNROUTABLE}, 0);
        struct fake_broker *broker = round % 2 ? &scene->source : &scene->target;
        deliver(scene, "a");
        fake_broker_deliver(broker, BYTES("\x80\0\1x"), "body");
        fake_broker_send(broker, AMQP_QUEUE_DECLARE_OK_METHOD, &(amqp_queue_declare_ok_t){0});
        frame_add_method(&broker->unsent, 0, AMQP_CONNECTION_BLOCKED_METHOD,
                         &(amqp_connection_blocked_t){0});
        fake_broker_send(broker, AMQP_CHANNEL_CLOSE_METHOD, &(amqp_channel_close_t){0});
        damage(&broker->unsent, &seed);
        trickle(broker, &seed);
        run(scene);
        bool is_safe = EXPECT(!strstr(fake_broker_heard(&scene->source), "ack"));
        finish(scene);
        if (!is_safe)
            break;
    }
}
