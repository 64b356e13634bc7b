#include "ledger.h"

#include "base.h"
#include "options.h"
#include "topology.h"

#include <stdbool.h>
#include <stdlib.h>

static bool *arrived;
static int64_t *latency_ns;

static long published(void)
{
    return options.publishers * options.messages;
}

long ledger_size(void)
{
    return published() * (options.fanout ? options.queues : 1);
}

void ledger_open(void)
{
    arrived = allocate(ledger_size(), sizeof *arrived);
    if (options.rate)
        latency_ns = allocate(ledger_size(), sizeof *latency_ns);
}

long ledger_due_to(long consumer)
{
    long due = 0;
    if (options.fanout)
        for (long queue = consumer; queue < options.queues; queue += options.consumers)
            due += published();
    else
        for (long id = 0; id < published(); id++)
            due += topology_queue_of(id) % options.consumers == consumer;
    return due;
}

void ledger_record(struct stamp stamp, long queue)
{
    if (queue < 0 || queue >= options.queues ||
        (!options.fanout && queue != topology_queue_of(stamp.id)))
        die("message %ld came from the wrong queue", stamp.id);
    long place = stamp.id + (options.fanout ? queue * published() : 0);
    if (arrived[place])
        die("message %ld arrived twice", stamp.id);
    arrived[place] = true;
    if (latency_ns)
        latency_ns[place] = now_ns() - stamp.sent_ns;
}

static int by_value(const void *a, const void *b)
{
    int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
    return (left > right) - (left < right);
}

double ledger_latency_us(int percent)
{
    qsort(latency_ns, ledger_size(), sizeof *latency_ns, by_value);
    long place = ledger_size() * percent / 100;
    return latency_ns[place] / 1e3;
}
