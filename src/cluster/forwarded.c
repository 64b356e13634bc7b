#include "cluster/forwarded.h"

#include "broker/vhost.h"

/* A request without a URI asks whether an edit is in force. */
bool forwarded_can_serve(const struct cluster *cluster, const json_t *request)
{
    if (!json_object_get(request, "uri"))
        return !cluster->broker->open_setting_changes;
    return !json_object_get(request, "vhost") ||
           vhost_find_ready(cluster->broker, json_bytes(request, "vhost"));
}

json_t *forwarded_encode(const struct api_response *response)
{
    return json_pack("{s:i, s:O*, s:s*}", "status", response->status, "body", response->body,
                     "location", response->location);
}

void forwarded_serve(struct cluster *cluster, const json_t *request, api_respond_fn *respond,
                     void *context)
{
    if (!json_is_string(json_object_get(request, "uri"))) {
        respond(context, &(struct api_response){.status = HTTP_NOCONTENT});
        return;
    }
    char *body = json_dumps(json_object_get(request, "body"), JSON_COMPACT);
    struct api_request decoded = {
        .method = (enum evhttp_cmd_type)json_number_at(request, "method"),
        .uri = json_string_value(json_object_get(request, "uri")),
        .user_name = json_bytes(request, "user"),
        .body = body ? bytes_of_text(body) : NO_BYTES,
        .reason = json_string_value(json_object_get(request, "reason")),
        .host = json_string_value(json_object_get(request, "host")),
        .form = ANSWER_AS_TEXT,
        .is_local = true,
        .is_trusted = json_is_true(json_object_get(request, "trusted")),
    };
    router_serve(cluster->api, &decoded, respond, context);
    free(body);
}

/* A head is the continuation, its length, and a mark that tells a download from JSON. Release 0.1.0
 * makes no call whose answer has one. */
void forwarded_add_end(struct buffer *text, struct answer_head head)
{
    if (!head.continuation && !head.is_download) {
        buffer_add_u8(text, '}');
        return;
    }
    struct bytes continuation = head.continuation ? bytes_of_text(head.continuation) : NO_BYTES;
    buffer_add(text, continuation);
    buffer_add_u32(text, (uint32_t)continuation.size);
    buffer_add_u8(text, head.is_download ? 'D' : 'J');
}

void forwarded_take_end(struct buffer *text, struct answer_head *head)
{
    uint8_t mark = text->data[--text->size];
    if (mark == '}' || text->size < sizeof(uint32_t))
        return;
    text->size -= sizeof(uint32_t);
    size_t length = (size_t)lesser(read_u32(text->data + text->size), (int64_t)text->size);
    text->size -= length;
    head->continuation = length ? format_text("%.*s", (int)length, text->data + text->size) : NULL;
    head->is_download = mark == 'D';
}

static void reply_to_server(void *rpc, const struct api_response *response)
{
    if (response->text) {
        forwarded_add_end(response->text, response->head);
        node_rpc_reply_text(rpc, FORWARDED_SUCCESS_START, response->text);
    } else {
        node_rpc_reply(rpc, forwarded_encode(response));
    }
}

void forwarded_answer(struct cluster *cluster, struct node_rpc *rpc, json_t *request)
{
    if (forwarded_can_serve(cluster, request))
        forwarded_serve(cluster, request, reply_to_server, rpc);
    else
        node_rpc_reply(rpc, json_object());
}
