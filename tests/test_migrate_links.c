/* What a migration makes of the source's shovels and upstreams. The source is the host "old", and
 * the target "new". */
#include "cli/migrate/links.h"
#include "test.h"

static json_t *binding(const char *vhost, const char *source, const char *type, const char *name)
{
    return json_pack("{s:s, s:s, s:s, s:s}", "vhost", vhost, "source", source, "destination_type",
                     type, "destination", name);
}

static json_t *exchange_with_alternate(const char *vhost, const char *name, const char *alternate)
{
    return json_pack("{s:s, s:s, s:{s:s}}", "vhost", vhost, "name", name, "arguments",
                     "alternate-exchange", alternate);
}

static struct survey_of_brokers survey_with_policy(const char *definition)
{
    struct survey_of_brokers survey = {0};
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        struct surveyed_broker *broker = &survey.brokers[side];
        broker->amqp = uri_empty();
        broker->amqp.host = format_text(side == FROM ? "old" : "new");
        broker->api.server.host = format_text("%s", broker->amqp.host);
    }
    survey.brokers[FROM].definitions =
        json_pack("{s:[{s:s, s:s, s:o}]}", "policies", "vhost", "shop", "apply-to", "exchanges",
                  "definition", json_loads(definition, 0, NULL));
    json_object_set_new(survey.brokers[FROM].definitions, "bindings",
                        json_pack("[o, o, o, o]", binding("shop", "in", "exchange", "work"),
                                  binding("shop", "work", "exchange", "in"),
                                  binding("shop", "work", "queue", "jobs"),
                                  binding("post", "work", "queue", "mail")));
    json_object_set_new(survey.brokers[FROM].definitions, "exchanges",
                        json_pack("[o, o, o]", exchange_with_alternate("shop", "spills", "in"),
                                  exchange_with_alternate("shop", "by-name", ""),
                                  exchange_with_alternate("post", "work", "")));
    return survey;
}

static json_t *parameter_of(const char *component, json_t *value)
{
    return json_pack("{s:s, s:s, s:s, s:o}", "vhost", "shop", "component", component, "name", "far",
                     "value", value);
}

static enum link_kind kind_of(const char *policy, json_t *parameter)
{
    struct survey_of_brokers survey = survey_with_policy(policy);
    enum link_kind kind = link_kind_of(&survey, parameter);
    survey_free(&survey);
    json_decref(parameter);
    return kind;
}

static enum link_kind upstream_under(const char *policy)
{
    return kind_of(policy,
                   parameter_of("federation-upstream", json_pack("{s:s}", "uri", "amqp://far")));
}

static enum link_kind shovel(const char *from, const char *to, const char *names)
{
    json_t *value = json_loads(names, 0, NULL);
    json_object_update_new(value, json_pack("{s:s, s:s}", "src-uri", from, "dest-uri", to));
    return kind_of("{}", parameter_of("shovel", value));
}

static void expect_at_target(const char *component, const char *key, const char *uri,
                             const char *wanted)
{
    struct survey_of_brokers survey = survey_with_policy("{}");
    json_t *parameter = parameter_of(component, json_pack("{s:s}", key, uri));
    json_t *copy = link_for_target(&survey, parameter);
    EXPECT_TEXT(json_text_at(json_object_get(copy, "value"), key), wanted);
    json_decref(copy);
    json_decref(parameter);
    survey_free(&survey);
}

TEST(each_policy_key_can_make_an_upstream_copy_messages)
{
    EXPECT_NUMBER(upstream_under("{\"federation-upstream\": \"far\"}"), LINK_COPIES);
    EXPECT_NUMBER(upstream_under("{\"federation-upstream-set\": \"all\"}"), LINK_COPIES);
    EXPECT_NUMBER(upstream_under("{\"federation-upstream-pattern\": \"^f\"}"), LINK_COPIES);
    EXPECT_NUMBER(upstream_under("{\"federation-upstream\": \"other\"}"), LINK_DEMANDS);
}

TEST(a_shovel_that_would_feed_its_own_source_is_told)
{
    const char *queues = "{\"src-queue\": \"q\", \"dest-queue\": \"q\"}";
    EXPECT_NUMBER(shovel("amqp:///shop", "amqp://new/shop", queues), LINK_TO_TARGET);
    EXPECT_NUMBER(shovel("amqp://", "amqp://new", queues), LINK_TO_TARGET);
    EXPECT_NUMBER(shovel("amqp://old/post", "amqp://new/post", queues), LINK_TO_TARGET);
    EXPECT_NUMBER(shovel("amqp:///post", "amqp://new/shop", queues), LINK_INSIDE);
}

TEST(without_a_destination_a_shovel_publishes_where_the_message_came_from)
{
    const char *from = "amqp:///shop", *to = "amqp://new/shop";
    EXPECT_NUMBER(shovel(from, to, "{\"src-queue\": \"q\"}"), LINK_TO_TARGET);
    EXPECT_NUMBER(shovel(from, to, "{\"src-exchange\": \"x\"}"), LINK_TO_TARGET);
    EXPECT_NUMBER(shovel(from, to, "{\"src-queue\": \"q\", \"dest-exchange-key\": \"k\"}"),
                  LINK_TO_TARGET);
    EXPECT_NUMBER(shovel(from, to, "{\"src-exchange\": \"x\", \"dest-queue\": \"q\"}"),
                  LINK_INSIDE);
}

static enum link_kind into_exchange(const char *end, const char *name, const char *exchange,
                                    const char *key)
{
    json_t *value = json_pack("{s:s, s:s, s:s, s:s, s:s*}", "src-uri", "amqp:///shop", "dest-uri",
                              "amqp://new/shop", end, name, "dest-exchange", exchange,
                              "dest-exchange-key", key);
    return kind_of("{}", parameter_of("shovel", value));
}

TEST(a_shovel_may_feed_its_source_through_bindings)
{
    EXPECT_NUMBER(into_exchange("src-queue", "jobs", "work", NULL), LINK_TO_TARGET);
    EXPECT_NUMBER(into_exchange("src-queue", "jobs", "in", NULL), LINK_TO_TARGET);
    EXPECT_NUMBER(into_exchange("src-exchange", "work", "in", NULL), LINK_TO_TARGET);
    EXPECT_NUMBER(into_exchange("src-queue", "jobs", "", "jobs"), LINK_TO_TARGET);
    EXPECT_NUMBER(into_exchange("src-queue", "jobs", "", NULL), LINK_TO_TARGET);
    EXPECT_NUMBER(into_exchange("src-queue", "jobs", "", "other"), LINK_INSIDE);
    EXPECT_NUMBER(into_exchange("src-queue", "mail", "work", NULL), LINK_INSIDE);
    EXPECT_NUMBER(into_exchange("src-queue", "work", "in", NULL), LINK_INSIDE);
    EXPECT_NUMBER(into_exchange("src-exchange", "jobs", "in", NULL), LINK_INSIDE);
}

TEST(a_shovel_may_feed_its_source_through_an_alternate_exchange)
{
    EXPECT_NUMBER(into_exchange("src-queue", "jobs", "spills", NULL), LINK_TO_TARGET);
    EXPECT_NUMBER(into_exchange("src-queue", "mail", "spills", NULL), LINK_INSIDE);
    EXPECT_NUMBER(into_exchange("src-queue", "mail", "by-name", NULL), LINK_TO_TARGET);
    const char *policy = "{\"alternate-exchange\": \"work\"}";
    json_t *value = json_pack("{s:s, s:s, s:s, s:s}", "src-uri", "amqp:///shop", "dest-uri",
                              "amqp://new/shop", "src-queue", "jobs", "dest-exchange", "amq.topic");
    EXPECT_NUMBER(kind_of("{}", parameter_of("shovel", json_incref(value))), LINK_INSIDE);
    EXPECT_NUMBER(kind_of(policy, parameter_of("shovel", value)), LINK_TO_TARGET);
}

TEST(a_uri_that_becomes_local_keeps_its_vhost)
{
    expect_at_target("shovel", "src-uri", "amqp://old", "amqp:///%2F");
    expect_at_target("federation-upstream", "uri", "amqp://old", "amqp:///shop");
    expect_at_target("federation-upstream", "uri", "amqp://old/post", "amqp:///post");
    expect_at_target("federation-upstream", "uri", "amqp://far", "amqp://far");
}
