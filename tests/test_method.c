#include "amqp/method.h"
#include "test.h"

#define DECLARE "\0\x32\0\x0A\0\0"
#define TABLE "\1kF\0\0\0\4\1nt\1"
#define DURABLE_JOBS DECLARE "\4jobs\2\0\0\0\x0B" TABLE

/* An empty `error` expects none. */
static void expect_decoding(struct bytes payload, unsigned depth, const char *error)
{
    amqp_pool_t pool;
    struct method method;
    init_amqp_pool(&pool, 1024);
    struct outcome outcome = method_decode(payload, depth, &pool, &method);
    EXPECT_NUMBER(outcome.code, *error ? REPLY_FRAME_ERROR : REPLY_NONE);
    EXPECT(strstr(outcome.text ? outcome.text : "", error));
    free(outcome.text);
    empty_amqp_pool(&pool);
}

TEST(method_gives_its_fields_and_its_table_as_it_came)
{
    amqp_pool_t pool;
    struct method method;
    init_amqp_pool(&pool, 1024);
    if (EXPECT_NUMBER(method_decode(BYTES(DURABLE_JOBS), 2, &pool, &method).code, REPLY_NONE)) {
        const amqp_queue_declare_t *declare = method.fields;
        EXPECT_NUMBER(method.id, AMQP_QUEUE_DECLARE_METHOD);
        EXPECT_BYTES(from_amqp(declare->queue), BYTES("jobs"));
        EXPECT(declare->durable && !declare->passive);
        EXPECT_BYTES(method.table, BYTES(TABLE));
    }
    empty_amqp_pool(&pool);
}

TEST(method_cut_anywhere_is_refused)
{
    for (size_t size = 0; size < BYTES(DURABLE_JOBS).size; size++)
        expect_decoding(bytes_at(DURABLE_JOBS, size), 2, size < 4 ? "no method" : "cut short");
}

TEST(malformed_method_names_its_fault)
{
    expect_decoding(BYTES(DURABLE_JOBS "!"), 2, "bytes follow the method");
    expect_decoding(BYTES(DURABLE_JOBS), 1, "nested too deeply");
    expect_decoding(BYTES(DECLARE "\0\0\0\0\0\3\1k?"), 2, "unknown type");
    expect_decoding(BYTES(DECLARE "\0\0\0\0\0\3\1kIover"), 2, "runs past its end");
    expect_decoding(BYTES(DECLARE "\1\xFF\0\0\0\0\0"), 2, "Malformed UTF-8");
    expect_decoding(BYTES("\0\x63\0\x63"), 2, "unknown method");
}

TEST(routing_key_of_a_publish_may_be_any_bytes)
{
    expect_decoding(BYTES("\0\x3C\0\x28\0\0\0\2\xFF\0\0"), 2, "");
}

/* With every field zero or empty, a method that rabbitmq-c encodes must have our layout's size. */
TEST(layouts_agree_with_rabbitmq_c)
{
    int known = 0;
    for (uint32_t class = 10; class <= 90; class += 5) {
        for (uint32_t id = class << 16; id <= (class << 16 | 120); id++) {
            uint8_t payload[64];
            uint64_t zeroes[32] = {0};
            amqp_bytes_t space = {sizeof payload - 4, write_u32(payload, id)};
            int size = amqp_encode_method(id, zeroes, space);
            if (size < 0)
                continue;
            expect_decoding(bytes_at(payload, 4 + (size_t)size), 1, "");
            known++;
        }
    }
    EXPECT(known > 60);
}
