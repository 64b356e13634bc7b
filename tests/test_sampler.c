#include <stdio.h>

#include "admin/views/sampler.h"
#include "admin/views/samples.h"
#include "amqp/connection.h"
#include "broker/queue/queue.h"
#include "broker/topology/vhost_lifecycle.h"
#include "codec/json.h"
#include "fixture.h"
#include "requests.h"

static struct vhost *vhost_of(const struct test_client *client)
{
    return client->connection->client.vhost;
}

static struct sample_query last_minute(const struct sampler *sampler)
{
    return (struct sample_query){.sampler = sampler,
                                 .time = fixture_time(),
                                 .ranges[SAMPLED_LENGTHS] = {60000, SAMPLE_PERIOD_MS}};
}

/* As "SECONDS_AGO:VALUE ", oldest first. Valid until the next call. */
static const char *write_samples(const json_t *figures)
{
    static char text[256];
    const json_t *samples =
        json_object_get(json_object_get(figures, "messages_details"), "samples");
    text[0] = '\0';
    for (size_t i = json_array_size(samples); i--;) {
        const json_t *each = json_array_get(samples, i);
        snprintf(text + strlen(text), sizeof text - strlen(text), "%d:%d ",
                 (int)(fixture_time() - json_number_at(each, "timestamp")) / 1000,
                 (int)json_number_at(each, "sample"));
    }
    return text;
}

static const char *lengths_of(const struct sampler *sampler, add_samples_fn *add, void *object)
{
    struct sample_query query = last_minute(sampler);
    json_t *item = json_pack("{s:i}", "messages", 0);
    add(item, object, &query);
    const char *text = write_samples(item);
    json_decref(item);
    return text;
}

static const char *queue_lengths(const struct sampler *sampler, const struct test_client *client)
{
    return lengths_of(sampler, queue_add_samples,
                      MAP_FIND(&vhost_of(client)->queues, BYTES("q"), struct queue));
}

static const char *overview_lengths(const struct sampler *sampler, struct broker *broker)
{
    struct call call = {.broker = broker, .tags = ~0U, .samples = last_minute(sampler)};
    json_t *overview = json_pack("{s:{s:i}}", "queue_totals", "messages", 0);
    overview_add_samples(overview, &call);
    const char *text = write_samples(json_object_get(overview, "queue_totals"));
    json_decref(overview);
    return text;
}

static void delete_queue(struct test_client *client, const char *name)
{
    SEND(client, QUEUE_DELETE, queue_delete, .queue = amqp_cstring_bytes(name), .nowait = true);
}

CONVERSATION(a_frozen_server_leaves_a_gap)
{
    struct sampler *sampler = sampler_create(vhost_of(client)->broker);
    declare_queue(client, "q", false, "");
    pass_time(5000);
    publish_each(client, "q", "a b");
    hold_turns(true);
    pass_time(13000);
    hold_turns(false);
    pass_time(2000);
    EXPECT_TEXT(queue_lengths(sampler, client), "15:0 0:2 ");
    sampler_destroy(sampler);
}

CONVERSATION(a_queue_has_no_samples_of_a_deleted_namesake)
{
    struct sampler *sampler = sampler_create(vhost_of(client)->broker);
    declare_queue(client, "q", false, "");
    publish_each(client, "q", "a b");
    pass_time(5000);
    delete_queue(client, "q");
    declare_queue(client, "q", false, "");
    EXPECT_TEXT(queue_lengths(sampler, client), "");
    pass_time(5000);
    EXPECT_TEXT(queue_lengths(sampler, client), "0:0 ");
    EXPECT_TEXT(lengths_of(sampler, vhost_add_samples, vhost_of(client)), "5:2 0:0 ");
    sampler_destroy(sampler);
}

CONVERSATION(a_pass_takes_several_turns_and_skips_what_goes_meanwhile)
{
    struct sampler *sampler = sampler_create(vhost_of(client)->broker);
    declare_queue(client, "q", false, "");
    publish_each(client, "q", "a b");
    for (int i = 0; i < 1100; i++) {
        char name[16];
        snprintf(name, sizeof name, "q%d", i);
        declare_queue(client, name, false, "");
    }
    publish_each(client, "q1099", "c");
    pass_time(5000);
    EXPECT_TEXT(lengths_of(sampler, vhost_add_samples, vhost_of(client)), "");
    delete_queue(client, "q");
    pass_time(1);
    EXPECT_TEXT(lengths_of(sampler, vhost_add_samples, vhost_of(client)), "0:1 ");
    sampler_destroy(sampler);
}

static void configure_vhost(struct broker *broker, const char *name)
{
    json_array_append_new(configuration_list(broker, "vhosts"), json_pack("{s:s}", "name", name));
}

CONVERSATION(the_overview_keeps_its_past_for_a_new_vhost_and_not_for_one_that_was_elsewhere)
{
    struct broker *broker = vhost_of(client)->broker;
    struct sampler *sampler = sampler_create(broker);
    declare_queue(client, "q", false, "");
    publish_each(client, "q", "a b");
    pass_time(5000);
    configure_vhost(broker, "moved");
    pass_time(5000);
    configure_vhost(broker, "new");
    vhost_create(&broker->journal, BYTES("new"));
    EXPECT_TEXT(overview_lengths(sampler, broker), "5:2 0:2 ");
    vhost_create(&broker->journal, BYTES("moved"));
    pass_time(5000);
    EXPECT_TEXT(overview_lengths(sampler, broker), "10:2 0:2 ");
    sampler_destroy(sampler);
}
