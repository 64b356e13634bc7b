#include "amqp/method.h"

#include "codec/table.h"

/* A digit is that many bytes of numbers and bits. `n` is a short string that must be UTF-8, `s` one
 * that need not be, `S` a long string and `T` a table. NULL for a method that no client sends. */
static const char *layout_of(amqp_method_number_t id)
{
    switch (id) {
    case AMQP_BASIC_PUBLISH_METHOD:
        return "2ss1";
    case AMQP_BASIC_ACK_METHOD:
    case AMQP_BASIC_NACK_METHOD:
    case AMQP_BASIC_REJECT_METHOD:
        return "9";
    case AMQP_CONNECTION_START_OK_METHOD:
        return "TnSn";
    case AMQP_CONNECTION_TUNE_OK_METHOD:
        return "8";
    case AMQP_CONNECTION_OPEN_METHOD:
        return "nn1";
    case AMQP_CONNECTION_CLOSE_METHOD:
    case AMQP_CHANNEL_CLOSE_METHOD:
        return "2s4";
    case UPDATE_SECRET_METHOD:
        return "Sn";
    case AMQP_CHANNEL_OPEN_METHOD:
    case AMQP_BASIC_CANCEL_OK_METHOD:
        return "n";
    case AMQP_ACCESS_REQUEST_METHOD:
    case AMQP_BASIC_CANCEL_METHOD:
        return "n1";
    case AMQP_EXCHANGE_DECLARE_METHOD:
    case AMQP_BASIC_CONSUME_METHOD:
        return "2nn1T";
    case AMQP_EXCHANGE_BIND_METHOD:
    case AMQP_EXCHANGE_UNBIND_METHOD:
    case AMQP_QUEUE_BIND_METHOD:
        return "2nnn1T";
    case AMQP_QUEUE_UNBIND_METHOD:
        return "2nnnT";
    case AMQP_QUEUE_DECLARE_METHOD:
        return "2n1T";
    case AMQP_EXCHANGE_DELETE_METHOD:
    case AMQP_QUEUE_PURGE_METHOD:
    case AMQP_QUEUE_DELETE_METHOD:
    case AMQP_BASIC_GET_METHOD:
        return "2n1";
    case AMQP_BASIC_QOS_METHOD:
        return "7";
    case AMQP_CHANNEL_FLOW_METHOD:
    case AMQP_CHANNEL_FLOW_OK_METHOD:
    case AMQP_BASIC_RECOVER_METHOD:
    case AMQP_BASIC_RECOVER_ASYNC_METHOD:
    case AMQP_CONFIRM_SELECT_METHOD:
        return "1";
    case AMQP_CONNECTION_CLOSE_OK_METHOD:
    case AMQP_CHANNEL_CLOSE_OK_METHOD:
    case AMQP_TX_SELECT_METHOD:
    case AMQP_TX_COMMIT_METHOD:
    case AMQP_TX_ROLLBACK_METHOD:
        return "";
    default:
        return NULL;
    }
}

static struct outcome cannot_decode(const char *cause)
{
    return refuse(REPLY_FRAME_ERROR, "cannot decode <<%s>>", cause);
}

static struct outcome check_fields(const char *layout, struct bytes rest, unsigned table_depth,
                                   struct method *method)
{
    for (; *layout; layout++) {
        struct bytes value;
        bool whole = *layout <= '9'   ? take_bytes(&rest, (size_t)(*layout - '0'), &value)
                     : *layout <= 'Z' ? take_long_string(&rest, &value)
                                      : take_short_string(&rest, &value);
        if (!whole)
            return cannot_decode("the method is cut short");
        if (*layout == 'n' && !bytes_are_utf8(value)) {
            method->id = 0;
            return refuse(REPLY_FRAME_ERROR, "Malformed UTF-8 in shortstr");
        }
        if (*layout == 'T') {
            enum table_fault fault = table_check(value, table_depth);
            if (fault)
                return cannot_decode(table_fault_text(fault));
            method->table = value;
        }
    }
    return rest.size ? cannot_decode("bytes follow the method") : DONE;
}

struct outcome method_decode(struct bytes payload, unsigned table_depth, amqp_pool_t *pool,
                             struct method *method)
{
    *method = (struct method){.table = NO_BYTES};
    struct bytes id;
    if (!take_bytes(&payload, sizeof method->id, &id))
        return cannot_decode("the frame has no method");
    method->id = read_u32(id.data);
    const char *layout = layout_of(method->id);
    if (!layout)
        return amqp_method_name(method->id) ? DONE : cannot_decode("unknown method");
    TRY(check_fields(layout, payload, table_depth, method));
    void *fields = NULL;
    if (method->id != UPDATE_SECRET_METHOD &&
        amqp_decode_method(method->id, pool, to_amqp(payload), &fields) != AMQP_STATUS_OK)
        return cannot_decode("malformed method");
    method->fields = fields;
    return DONE;
}
