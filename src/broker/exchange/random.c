/* x-random and x-local-random exchanges: each message takes one binding, and all are as likely. All
 * of a vhost's queues are on one server, so the two differ only in the bindings that they allow. */
#include "base/random.h"

#include "broker/exchange/binding_array.h"
#include "broker/exchange/route.h"
#include "broker/queue/type.h"

static void random_match(struct exchange *exchange, const struct routing *routing,
                         struct route *route)
{
    (void)routing;
    uint32_t number;
    random_fill(&number, sizeof number);
    route_reach(route, binding_array_pick(exchange, number));
}

static struct outcome local_check_binding(const struct binding_request *request)
{
    if (request->key.size)
        return refuse(REPLY_PRECONDITION_FAILED, "Non empty binding '%.*s' key not permitted",
                      PRINT_BYTES(request->key));
    if (!request->queue_type)
        return refuse(REPLY_PRECONDITION_FAILED, "Destination not found");
    if (request->queue_type->subject != FOR_CLASSIC_QUEUES)
        return refuse(REPLY_PRECONDITION_FAILED,
                      "Queue type rabbit_%s_queue not valid for this exchange type",
                      request->queue_type->name);
    return DONE;
}

const struct exchange_type random_exchange = {.name = "x-random",
                                              .is_random = true,
                                              .needs_plugin = true,
                                              .match = random_match,
                                              .add = binding_array_forget,
                                              .remove = binding_array_forget};

const struct exchange_type local_random_exchange = {.name = "x-local-random",
                                                    .is_random = true,
                                                    .match = random_match,
                                                    .add = binding_array_forget,
                                                    .remove = binding_array_forget,
                                                    .check_binding = local_check_binding};
