/* The locations of a backlog's priorities may be dropped at any moment, and nothing is lost. */
#include <stdio.h>

#include "requests.h"
#include "store/fake_postgres.h"
#include "store/pgque/backlog_locations.h"

enum { MESSAGES = 60, SIZE = 4096, SETTLE_MS = 500 };

static void name_message(char *body, size_t size, int number)
{
    snprintf(body, size, "%s%d_", number % 2 ? "!" : "", number);
}

static size_t located_bytes(void)
{
    return backlogs_located_bytes(fixture_stored_queue("jobs"));
}

/* The odd ones are urgent. */
static void fill(struct test_client *client)
{
    declare_queue(client, "jobs", true, "x-max-priority=1");
    for (int number = 0; number < MESSAGES; number++) {
        char body[SIZE + 1] = "";
        name_message(body, sizeof body, number);
        memset(body + strlen(body), '.', SIZE - strlen(body));
        PUBLISH(client, .key = "jobs", .body = body, .priority = number % 2);
    }
    pass_time(SETTLE_MS);
}

static void expect_gets(struct test_client *client, int from, int to)
{
    for (int place = from; place < to; place++) {
        char body[16];
        name_message(body, sizeof body,
                     place < MESSAGES / 2 ? 2 * place + 1 : 2 * place - MESSAGES);
        SEND(client, BASIC_GET, basic_get, .queue = amqp_cstring_bytes("jobs"), .no_ack = true);
        char found[16] = "";
        sscanf(heard(client), "got %15[!0-9_]", found);
        EXPECT_TEXT(found, body);
    }
}

STORE_CONVERSATION(locations_give_way_when_memory_is_full)
{
    fill(client);
    expect_gets(client, 0, 10);
    EXPECT(located_bytes() > 0);
    fixture_set_memory_limit(memory_used());
    run_until_idle();
    EXPECT_NUMBER(located_bytes(), 0);
    fixture_set_memory_limit(FIXTURE_MEMORY);
    expect_gets(client, 10, MESSAGES);
    EXPECT_NUMBER(fixture_ready_count("jobs"), 0);
}

STORE_CONVERSATION(purge_drops_the_locations)
{
    fill(client);
    expect_gets(client, 0, 10);
    EXPECT(located_bytes() > 0);
    purge(client, "jobs");
    heard(client);
    EXPECT_NUMBER(located_bytes(), 0);
    fill(client);
    expect_gets(client, 0, MESSAGES);
}

STORE_CONVERSATION(located_backlog_keeps_its_order_through_a_lost_connection)
{
    fill(client);
    expect_gets(client, 0, 10);
    EXPECT(located_bytes() > 0);
    lose_connection(ROLE_WRITER, false);
    restore_connection(ROLE_WRITER);
    pass_time(SETTLE_MS);
    expect_gets(client, 10, MESSAGES);
}
