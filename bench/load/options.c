#include "options.h"

#include "base.h"
#include "message.h"
#include "orders.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_NAME 100

struct options options = {.vhost = "/",
                          .name = "load",
                          .type = "classic",
                          .publishers = 1,
                          .consumers = 1,
                          .messages = 100000,
                          .size = 256,
                          .window = 1000,
                          .prefetch = 1000,
                          .queues = 1,
                          .patience = 60};

static const char actions[] =
    "usage: amqpload ACTION --port N [--FLAG VALUE]...\n"
    "  declare  make the durable queues, and the exchange and bindings if any\n"
    "  delete   remove them\n"
    "  flow     publish and consume\n"
    "  fill     publish only\n"
    "  drain    consume what a fill with the same flags left\n"
    "  rpc      each publisher makes one call at a time, and the consumers answer\n"
    "  churn    each publisher declares a queue, passes a message through it and deletes it\n"
    "  idle     hold --connections, and a consumer on each queue\n"
    "  bodies   print the bodies of --messages, with nothing between them; needs no port\n"
    "From flow to idle, they print `ready`, and go on at a line or the end of standard input.\n";

static long port;

static const struct flag {
    const char *name, *help;
    const char **text;
    long *number, least, most;
} flags[] = {
    {"port", "on 127.0.0.1; connections take turns if it is repeated", NULL, &port, 1, 65535},
    {"vhost", "where guest logs in", &options.vhost, NULL, 0, 0},
    {"name", "of the exchange, and the prefix of the queues", &options.name, NULL, 0, 0},
    {"type", "x-queue-type", &options.type, NULL, 0, 0},
    {"publishers", "connections that publish", NULL, &options.publishers, 1, 1000},
    {"consumers", "connections that share out the queues", NULL, &options.consumers, 0, 1000},
    {"messages", "from each publisher", NULL, &options.messages, 1, 1000000000},
    {"size", "of a body, in bytes", NULL, &options.size, STAMP_SIZE, 1 << 27},
    {"binary", "1 for random bytes, 0 for random letters", NULL, &options.binary, 0, 1},
    {"json", "1 for an order in JSON, another in each message", NULL, &options.json, 0, 1},
    {"ids", "1 to give each message a random message_id", NULL, &options.ids, 0, 1},
    {"window", "unconfirmed messages for each publisher", NULL, &options.window, 1, 1000000},
    {"prefetch", "for each queue", NULL, &options.prefetch, 0, 65535},
    {"rate", "messages a second from each publisher", NULL, &options.rate, 0, 1000000},
    {"queues", "durable queues", NULL, &options.queues, 0, 1000000},
    {"fanout", "1 to send each message to every queue", NULL, &options.fanout, 0, 1},
    {"bindings", "route through this many topic bindings", NULL, &options.bindings, 0, 10000000},
    {"connections", "idle ones, each with a channel", NULL, &options.connections, 0, 1000000},
    {"patience", "seconds to wait for a silent broker", NULL, &options.patience, 1, 86400},
};
enum { FLAG_COUNT = sizeof flags / sizeof *flags };

static _Noreturn void usage(void)
{
    fputs(actions, stderr);
    for (int i = 0; i < FLAG_COUNT; i++)
        fprintf(stderr, "  --%-12s %s\n", flags[i].name, flags[i].help);
    exit(2);
}

static void set(const struct flag *flag, const char *value)
{
    if (flag->text)
        *flag->text = value;
    else
        *flag->number = parse_number(flag->name, value, flag->least, flag->most);
    if (flag->number != &port)
        return;
    if (options.port_count == MAX_PORTS)
        die("at most %d ports", MAX_PORTS);
    options.ports[options.port_count++] = port;
}

bool action_is(const char *name)
{
    return strcmp(options.action, name) == 0;
}

void options_parse(int argc, char **argv)
{
    struct option known[FLAG_COUNT + 1] = {0};
    for (int i = 0; i < FLAG_COUNT; i++)
        known[i] = (struct option){flags[i].name, required_argument, NULL, i};
    for (int found; (found = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        if (found >= FLAG_COUNT)
            usage();
        set(&flags[found], optarg);
    }
    if (optind != argc - 1)
        usage();
    options.action = argv[optind];
    if (!options.port_count && !action_is("bodies"))
        usage();
    if (options.json && (options.binary || options.size < ORDER_LEAST_SIZE))
        die("json needs a size of at least %d, and is not binary", ORDER_LEAST_SIZE);
    if (strlen(options.name) > MAX_NAME)
        die("name must have at most %d bytes", MAX_NAME);
    if (options.fanout && options.bindings)
        die("give fanout or bindings, not both");
    if (!options.queues && !action_is("idle") && !action_is("churn"))
        die("only idle and churn work without queues");
    if (options.consumers > options.queues)
        die("consumers must not outnumber queues");
}
