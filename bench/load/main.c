/* amqpload: a load generator for any AMQP 0-9-1 broker on loopback. A timed action prints one line
 * of JSON. The exit status is 1 if a message is lost, repeated, changed or misrouted. */
#include "base.h"
#include "ledger.h"
#include "message.h"
#include "options.h"
#include "session.h"
#include "topology.h"
#include "worker.h"

#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { OPENING_THREADS = 32 };

/* Lets the caller read its meters between the set-up and the work. */
static void wait_for_go(void)
{
    puts("ready");
    fflush(stdout);
    for (int next = 0; next != '\n' && next != EOF;)
        next = getchar();
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    worker->run(worker);
    wire_flush(worker->wire);
    worker->finished_ns = now_ns();
    if (worker->finish)
        worker->finish(worker);
    wire_close(worker->wire);
    amqp_bytes_free(worker->replies);
    return NULL;
}

/* Returns the seconds until the last confirm had come and the last ack had gone. */
static double run_all(struct worker *workers, long count)
{
    int64_t start_ns = now_ns(), end_ns = start_ns;
    for (long i = 0; i < count; i++)
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]))
            die("cannot start a thread");
    for (long i = 0; i < count; i++) {
        pthread_join(workers[i].thread, NULL);
        if (workers[i].finished_ns > end_ns)
            end_ns = workers[i].finished_ns;
    }
    return (double)(end_ns - start_ns) / NS_PER_SECOND;
}

/* Without `open_sender`, the consumers find a backlog. */
static void measure(void (*open_sender)(struct worker *, long), bool consume)
{
    if (consume && !options.consumers)
        die("%s needs a consumer", options.action);
    struct worker *workers = allocate(options.publishers + options.consumers, sizeof *workers);
    long count = 0;
    ledger_open();
    for (long i = 0; consume && i < options.consumers; i++)
        consumer_open(&workers[count++], i, !open_sender);
    for (long i = 0; open_sender && i < options.publishers; i++)
        open_sender(&workers[count++], i);
    wait_for_go();
    clock_t cpu_before = clock();
    double seconds = run_all(workers, count);
    printf("{\"messages\": %ld, \"seconds\": %.6f, \"load_cpu_s\": %.6f", ledger_size(), seconds,
           (double)(clock() - cpu_before) / CLOCKS_PER_SEC);
    if (options.rate && consume && open_sender)
        printf(", \"p50_us\": %.1f, \"p99_us\": %.1f", ledger_latency_us(50),
               ledger_latency_us(99));
    puts("}");
    fflush(stdout);
    if (consume && !topology_has_streams())
        topology_check_empty();
    free(workers);
}

static void *open_idle_connections(void *argument)
{
    static atomic_long taken;
    struct pollfd *sockets = argument;
    for (long i; (i = taken++) < options.connections;)
        sockets[i] = (struct pollfd){.fd = session_detach(session_open()), .events = POLLIN};
    return NULL;
}

static void idle(void)
{
    struct pollfd *sockets = allocate(options.connections, sizeof *sockets);
    struct worker *consumers = allocate(options.consumers, sizeof *consumers);
    pthread_t openers[OPENING_THREADS];
    for (int i = 0; i < OPENING_THREADS; i++)
        if (pthread_create(&openers[i], NULL, open_idle_connections, sockets))
            die("cannot start a thread");
    for (int i = 0; i < OPENING_THREADS; i++)
        pthread_join(openers[i], NULL);
    for (long i = 0; i < options.consumers; i++)
        consumer_open(&consumers[i], i, false);
    wait_for_go();
    if (poll(sockets, options.connections, 0) != 0)
        die("the broker did not keep every idle connection");
    for (long i = 0; i < options.consumers; i++)
        wire_close(consumers[i].wire);
    free(consumers);
    free(sockets);
}

static void print_bodies(void)
{
    uint8_t *body = body_new();
    for (long id = 0; id < options.messages; id++) {
        body_write(body, id);
        fwrite(body, 1, options.size, stdout);
    }
    free(body);
}

int main(int argc, char **argv)
{
    options_parse(argc, argv);
    bodies_open();
    if (action_is("declare"))
        topology_declare();
    else if (action_is("delete"))
        topology_delete();
    else if (action_is("flow"))
        measure(publisher_open, true);
    else if (action_is("fill"))
        measure(publisher_open, false);
    else if (action_is("drain"))
        measure(NULL, true);
    else if ((action_is("rpc") || action_is("churn")) && (options.fanout || options.rate))
        die("%s takes neither fanout nor rate", options.action);
    else if (action_is("rpc"))
        measure(caller_open, true);
    else if (action_is("churn"))
        measure(churner_open, false);
    else if (action_is("bodies"))
        print_bodies();
    else if (action_is("idle"))
        idle();
    else
        die("unknown action %s", options.action);
    return 0;
}
