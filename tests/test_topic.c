/* The topic exchange against a naive matcher. Keys and patterns are spelled with one character for
 * each word, and `_` for the empty word. */
#include "requests.h"

enum { WORDS_MAX = 5, PATTERNS = 12 };

struct topic {
    char words[WORDS_MAX + 1];
    char dotted[2 * WORDS_MAX];
};

static bool matches(const char *pattern, const char *key)
{
    if (*pattern == '#')
        return matches(pattern + 1, key) || (*key && matches(pattern, key + 1));
    if (!*pattern || !*key)
        return *pattern == *key;
    return (*pattern == '*' || *pattern == *key) && matches(pattern + 1, key + 1);
}

static struct topic draw_topic(unsigned *seed, const char *alphabet)
{
    struct topic topic = {0};
    char *at = topic.dotted;
    for (unsigned i = 0, count = draw(seed, WORDS_MAX + 1); i < count; i++) {
        topic.words[i] = alphabet[draw(seed, (unsigned)strlen(alphabet))];
        if (i)
            *at++ = '.';
        if (topic.words[i] != '_')
            *at++ = topic.words[i];
    }
    /* One empty word is spelled as no words are, and means that. */
    return topic.dotted[0] ? topic : (struct topic){0};
}

static bool routes_as_the_model(struct test_client *client, char queues[PATTERNS][2],
                                const struct topic *patterns, struct topic key)
{
    PUBLISH(client, .exchange = "amq.topic", .key = key.dotted, .body = "hit");
    for (int i = 0; i < PATTERNS; i++) {
        if (!HOLDS(client, queues[i], matches(patterns[i].words, key.words) ? "hit" : "")) {
            printf("\npattern '%s', key '%s'\n", patterns[i].dotted, key.dotted);
            return false;
        }
    }
    return true;
}

CONVERSATION(topic_agrees_with_a_naive_matcher_while_bindings_change)
{
    unsigned seed = 1;
    char queues[PATTERNS][2] = {0};
    struct topic patterns[PATTERNS] = {0};
    for (int i = 0; i < PATTERNS; i++) {
        queues[i][0] = (char)('a' + i);
        declare_queue(client, queues[i], false, "");
        bind_queue(client, queues[i], "amq.topic", "", "");
    }
    for (int round = 0; round < 1500; round++) {
        unsigned i = draw(&seed, PATTERNS);
        unbind_queue(client, queues[i], "amq.topic", patterns[i].dotted);
        patterns[i] = draw_topic(&seed, "aab_**##");
        bind_queue(client, queues[i], "amq.topic", patterns[i].dotted, "");
        if (!routes_as_the_model(client, queues, patterns, draw_topic(&seed, "aaaabb_*#")))
            return;
    }
}

CONVERSATION(pattern_of_many_hashes_does_not_backtrack)
{
    char pattern[242] = "";
    char key[242] = "";
    for (int i = 0; i < 240; i++) {
        pattern[i] = "#.a."[i % 4];
        key[i] = "a."[i % 2];
    }
    pattern[240] = 'z';
    declare_queue(client, "jobs", false, "");
    bind_queue(client, "jobs", "amq.topic", pattern, "");
    PUBLISH(client, .exchange = "amq.topic", .key = key, .body = "miss");
    key[240] = 'z';
    PUBLISH(client, .exchange = "amq.topic", .key = key, .body = "hit");
    HOLDS(client, "jobs", "hit");
}
