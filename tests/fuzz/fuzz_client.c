/* What a remote broker sends to a shovel's two clients. Two fake brokers answer what they are
 * asked. The input gives the shovel's settings, and then what else each of them says, from the
 * handshake on. */
#include "amqp/output.h"
#include "codec/properties.h"
#include "fake_broker.h"
#include "shovel/shovel.h"
#include "target.h"

enum { MOST_TURNS = 12 };

enum step { RUN, ONE_TURN, SWITCH, BYTES_IN_PIECES, FRAME, METHOD, HEADER, DELIVER, STEP_COUNT };

static struct fake_broker brokers[2];

static void run(int turns)
{
    for (bool is_busy = true; is_busy && turns; turns--) {
        is_busy = fake_broker_step(&brokers[0]);
        is_busy |= fake_broker_step(&brokers[1]) || brokers[0].unread.size;
    }
}

static void send_in_pieces(struct fake_broker *broker, struct bytes *input)
{
    size_t size = 1 + (size_t)next_byte(input);
    for (struct bytes rest = next_bytes(input), piece = NO_BYTES; rest.size && broker->is_open;) {
        take_bytes(&rest, size < rest.size ? size : rest.size, &piece);
        piece = exact_copy(piece);
        broker->user.received(broker->user.context, piece);
        bytes_free(piece);
    }
}

static void send_frame(struct fake_broker *broker, struct bytes *input)
{
    uint8_t type = next_byte(input);
    uint8_t channel = next_byte(input);
    struct bytes payload = next_bytes(input);
    bytes_put(frame_add(&broker->unsent, type, channel, payload.size), payload);
}

static void send_method(struct fake_broker *broker, struct bytes *input)
{
    uint8_t class = next_byte(input);
    uint8_t method = next_byte(input);
    struct bytes fields = next_bytes(input);
    uint16_t channel = class == AMQP_CONNECTION_CLASS ? 0 : broker->channel;
    uint8_t *at = frame_add(&broker->unsent, FRAME_METHOD, channel, 4 + fields.size);
    bytes_put(write_u16(write_u16(at, class), method), fields);
}

static void take_step(struct fake_broker **broker, struct bytes *input)
{
    switch (next_byte(input) % STEP_COUNT) {
    case RUN:
        run(MOST_TURNS);
        break;
    case ONE_TURN:
        run(1);
        break;
    case SWITCH:
        *broker = &brokers[*broker == brokers];
        break;
    case BYTES_IN_PIECES:
        send_in_pieces(*broker, input);
        break;
    case FRAME:
        send_frame(*broker, input);
        break;
    case METHOD:
        send_method(*broker, input);
        break;
    case HEADER: {
        uint8_t body_size = next_byte(input);
        frame_add_header(&(*broker)->unsent, (*broker)->channel, next_bytes(input), body_size);
        break;
    }
    default:
        fake_broker_deliver(*broker, next_bytes(input), "body");
    }
}

static bool check_message(void *context, const struct client_message *message,
                          struct shovel_publish *publish)
{
    (void)context;
    (void)publish;
    struct properties properties;
    EXPECT(properties_parse(message->properties, &properties));
    EXPECT(message->body.data + message->body.size == (const uint8_t *)message + message->size);
    return true;
}

static struct shovel *create_shovel(struct bytes *input)
{
    struct shovel_settings settings = {.source = brokers[0].client,
                                       .target = brokers[1].client,
                                       .queue = NO_BYTES,
                                       .consumer_tag = NO_BYTES,
                                       .consumer_arguments = NO_BYTES,
                                       .count = 2,
                                       .route = check_message};
    unsigned choices = next_byte(input);
    settings.ack_mode = choices % 3;
    settings.unroutable = choices / 3 % 3;
    settings.limit = choices / 9 % 4;
    settings.gets = choices / 36 % 2;
    setup_add_unless_found(&settings.source_setup, AMQP_QUEUE_DECLARE_METHOD,
                           &(amqp_queue_declare_t){0}, NO_BYTES);
    struct shovel *shovel = shovel_create(&settings);
    setup_free(&settings.source_setup);
    return shovel;
}

static void check_status(const struct shovel *shovel)
{
    struct shovel_status status = shovel_status(shovel);
    EXPECT(status.in_flight <= status.held);
    for (size_t i = 0; i < COUNT_OF(brokers); i++) {
        const struct client_status *client = client_status(brokers[i].client);
        bool is_lost = brokers[i].dials && !brokers[i].is_dialled;
        EXPECT(*client->cause.text || !(is_lost || client->is_blocked));
    }
}

void fuzz(struct bytes input)
{
    static struct event_base *base;
    base = base ? base : event_base_new();
    for (size_t i = 0; i < COUNT_OF(brokers); i++) {
        fake_broker_init(&brokers[i], base, 1);
        brokers[i].ready = 2;
    }
    struct shovel *shovel = create_shovel(&input);
    run(1);
    for (struct fake_broker *broker = brokers; input.size; check_status(shovel))
        take_step(&broker, &input);
    run(MOST_TURNS);
    check_status(shovel);
    shovel_free(shovel);
    for (size_t i = 0; i < COUNT_OF(brokers); i++)
        fake_broker_free(&brokers[i]);
}
