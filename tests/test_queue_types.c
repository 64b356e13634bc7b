/* The queue types, through their interface. */
#include "broker/queue/entry.h"
#include "broker/queue/settings.h"
#include "broker/queue/type_table.h"
#include "table_text.h"
#include "test.h"

/* Only the numbers in the result may be read. */
static struct queue_settings settings_of(const struct queue_type *type, const char *arguments,
                                         const char *policy)
{
    struct buffer own = {0};
    struct buffer given = {0};
    table_add_text(&own, arguments);
    table_add_text(&given, policy);
    struct queue_settings settings =
        queue_settings_from(type, buffer_bytes(&own), buffer_bytes(&given));
    buffer_free(&own);
    buffer_free(&given);
    return settings;
}

static enum reply_code check_quorum(struct queue_definition definition)
{
    struct subject subject = {"queue", definition.name, BYTES("/")};
    struct outcome outcome = quorum_queue.check_definition(&subject, &definition);
    free(outcome.text);
    return outcome.code;
}

static struct entry *next_of(struct entry *urgent, struct entry *normal, uint64_t departures)
{
    return quorum_queue.mix_priorities(&(struct subqueue){.fresh = urgent},
                                       &(struct subqueue){.fresh = normal}, departures);
}

TEST(a_type_is_found_by_its_name_or_by_a_queues_arguments)
{
    EXPECT(queue_type_named(BYTES("classic")) == &classic_queue);
    EXPECT(queue_type_named(BYTES("quorum")) == &quorum_queue);
    EXPECT(queue_type_named(BYTES("stream")) == &stream_queue);
    EXPECT(!queue_type_named(BYTES("lazy")) && !queue_type_named(NO_BYTES));
    EXPECT(queue_type_of(NO_BYTES) == &classic_queue);
    struct buffer arguments = {0};
    table_add_text(&arguments, "x-queue-type=quorum");
    EXPECT(queue_type_of(buffer_bytes(&arguments)) == &quorum_queue);
    buffer_free(&arguments);
}

TEST(apply_to_names_one_type_or_several)
{
    EXPECT_NUMBER(apply_to_subjects(BYTES("classic_queues")), classic_queue.subject);
    EXPECT_NUMBER(apply_to_subjects(BYTES("quorum_queues")), quorum_queue.subject);
    EXPECT_NUMBER(apply_to_subjects(BYTES("streams")), FOR_STREAMS);
    EXPECT_NUMBER(apply_to_subjects(BYTES("queues")), FOR_QUEUES);
    EXPECT_NUMBER(apply_to_subjects(BYTES("all")), FOR_QUEUES | FOR_EXCHANGES);
    EXPECT_NUMBER(apply_to_subjects(BYTES("quorum")), 0);
}

TEST(a_quorum_queue_must_be_lasting)
{
    struct bytes name = BYTES("jobs");
    EXPECT_NUMBER(check_quorum((struct queue_definition){name, .durable = true}), REPLY_NONE);
    struct queue_definition refused[] = {{name, .durable = false},
                                         {name, .durable = true, .exclusive = true},
                                         {name, .durable = true, .auto_delete = true}};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        EXPECT_NUMBER(check_quorum(refused[i]), REPLY_PRECONDITION_FAILED);
}

TEST(each_type_has_its_own_delivery_limit_and_priorities)
{
    struct queue_settings classic = settings_of(&classic_queue, "x-max-priority=9", "");
    EXPECT_NUMBER(classic.delivery_limit, UNLIMITED);
    EXPECT(classic.min_priority == 0 && classic.max_priority == 9);
    struct queue_settings quorum = settings_of(&quorum_queue, "", "");
    EXPECT_NUMBER(quorum.delivery_limit, 20);
    EXPECT(quorum.min_priority == 4 && quorum.max_priority == 5);
    EXPECT_NUMBER(settings_of(&quorum_queue, "", "delivery-limit=-1").delivery_limit, UNLIMITED);
}

TEST(only_on_a_quorum_queue_does_a_policys_overflow_beat_the_argument)
{
    const char *argument = "x-overflow=drop-head";
    const char *policy = "overflow=reject-publish";
    EXPECT_NUMBER(settings_of(&classic_queue, argument, policy).overflow, OVERFLOW_DROP_HEAD);
    EXPECT_NUMBER(settings_of(&quorum_queue, argument, policy).overflow, OVERFLOW_REJECT_PUBLISH);
    EXPECT_NUMBER(settings_of(&quorum_queue, "x-overflow=reject-publish-dlx", "").overflow,
                  OVERFLOW_DROP_HEAD);
}

TEST(at_least_once_needs_reject_publish)
{
    const char *argument = "x-dead-letter-strategy=at-least-once";
    EXPECT(!settings_of(&quorum_queue, argument, "").retries_dead_letters);
    EXPECT(settings_of(&quorum_queue, argument, "overflow=reject-publish").retries_dead_letters);
}

TEST(a_quorum_queue_gives_every_third_turn_to_an_older_normal_message)
{
    struct entry older = {.event.id = 1};
    struct entry urgent = {.event.id = 2};
    struct entry newer = {.event.id = 3};
    for (uint64_t departures = 0; departures < 6; departures++) {
        EXPECT(next_of(&urgent, &older, departures) == (departures % 3 == 2 ? &older : &urgent));
        EXPECT(next_of(&urgent, &newer, departures) == &urgent);
    }
}

TEST(a_quorum_queue_waits_for_the_message_whose_turn_it_is)
{
    struct entry loaded = {.event.id = 1};
    EXPECT(!next_of(NULL, &loaded, 0));
    EXPECT(!next_of(&loaded, NULL, 2));
}
