/* What another server sends on a socket, after SERVER_HEADER and its nonce. The first byte says
 * whether its proof is given for it, and whether the rest is a request or the stream itself. */
#include <openssl/hmac.h>
#include <sys/socket.h>
#include <unistd.h>

#include "amqp/connection.h"
#include "api_fixture.h"
#include "cluster/event_relay.h"
#include "cluster/forwarded.h"
#include "cluster/node_rpc.h"
#include "cluster/user_counts.h"
#include "target.h"

enum { NONCE_SIZE = 32, PROOF_SIZE = 32, MOST_INPUT = 8192 /* fits a socket's buffer */ };
enum form { HAS_PROOF = 1, HAS_LENGTH = 2 };

static struct cluster cluster;
static struct bytes script;
static int caller;
static bool is_proven, was_served;

/* The other kinds of request need a database. */
static void serve(struct cluster *own, struct node_rpc *rpc, json_t *request)
{
    EXPECT(is_proven && !was_served);
    was_served = true;
    if (bytes_are(json_bytes(request, "kind"), "events"))
        event_relay_answer(own, rpc, request);
    else if (bytes_are(json_bytes(request, "kind"), "user_counts"))
        user_counts_answer(own, rpc, request);
    else
        forwarded_answer(own, rpc, request);
}

/* The caller's nonce and the secret are all zero. */
static void add_proof(struct buffer *out)
{
    uint8_t facts[1 + 2 * NONCE_SIZE + PROOF_SIZE] = {true};
    uint8_t their_proof[PROOF_SIZE];
    EXPECT_NUMBER(read(caller, facts + 1 + NONCE_SIZE, NONCE_SIZE), NONCE_SIZE);
    EXPECT_NUMBER(read(caller, their_proof, PROOF_SIZE), PROOF_SIZE);
    HMAC(EVP_sha256(), cluster.databases.secret, SECRET_SIZE, facts, sizeof facts,
         buffer_extend(out, PROOF_SIZE), NULL);
}

static void start_cluster(struct api *api)
{
    static struct links links;
    links.base = links.base ? links.base : event_base_new();
    cluster = (struct cluster){
        .links = &links, .api = api, .broker = api->server->broker, .serve_rpc = serve};
    list_init(&cluster.rpcs);
    list_init(&cluster.unproven_rpcs);
    list_init(&cluster.counterparts);
    event_relay_start(&cluster);
    struct test_client *listener = connect_client();
    bind_queue(listener, "memory", "amq.rabbitmq.event", "#", "");
    disconnect(listener);
}

static void call(struct api *api)
{
    start_cluster(api);
    int ends[2];
    EXPECT(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    caller = ends[0];
    node_rpc_accept(&cluster, (struct stream){.socket = ends[1]},
                    bytes_at((uint8_t[NONCE_SIZE]){0}, NONCE_SIZE));
    uint8_t form = next_byte(&script);
    struct buffer out = {0};
    is_proven = form & HAS_PROOF;
    was_served = false;
    if (is_proven)
        add_proof(&out);
    (form & HAS_LENGTH ? buffer_add_long_string : buffer_add)(&out, script);
    EXPECT_NUMBER(write(caller, out.data, out.size), out.size);
    shutdown(caller, SHUT_WR);
    buffer_free(&out);
}

static bool is_answered(void)
{
    event_base_loop(cluster.links->base, EVLOOP_NONBLOCK);
    if (!list_is_empty(&cluster.rpcs))
        return false;
    uint8_t start[5];
    if (was_served)
        EXPECT(read(caller, start, sizeof start) == sizeof start && start[4] == '{');
    EXPECT_NUMBER(cluster.unproven_count, 0);
    cluster.broker->events.are_wanted_elsewhere = false; /* or they would wait to be sent */
    event_relay_stop(&cluster);
    close(caller);
    return true;
}

void fuzz(struct bytes input)
{
    script = bytes_at(input.data, input.size < MOST_INPUT ? input.size : MOST_INPUT);
    api_fixture_run(call, is_answered);
}
