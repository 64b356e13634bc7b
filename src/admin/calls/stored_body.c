#include "admin/calls/stored_body.h"

#include "admin/calls/store_query.h"
#include "base/memory.h"
#include "codec/json.h"

struct download {
    struct call *call;
    const char *question;
    json_t *arguments;
    struct buffer body;
};

static void ask(struct download *download);

static void on_piece(void *context, json_t *answer, const char *failure)
{
    struct download *download = context;
    struct call *call = download->call;
    buffer_add_from_base64(&download->body, json_bytes(answer, "piece"));
    if (failure) {
        call_refuse(call, HTTP_SERVUNAVAIL, failure);
    } else if (json_is_null(answer)) {
        call_not_found(call);
    } else if ((json_int_t)download->body.size < json_number_at(answer, "bytes")) {
        json_object_update(download->arguments, answer);
        json_object_del(download->arguments, "piece");
        ask(download);
        return;
    } else {
        call->head.is_download = true;
        call_reply_produced(call, producer_of_text(&download->body));
    }
    json_decref(download->arguments);
    buffer_free(&download->body);
    free(download);
}

static void ask(struct download *download)
{
    json_object_set_new(download->arguments, "offset",
                        json_integer((json_int_t)download->body.size));
    store_query(download->call->broker, download->question, download->arguments, on_piece,
                download);
}

void reply_with_stored_body(struct call *call, const char *question, const json_t *arguments)
{
    struct download *download = allocate(sizeof *download);
    *download = (struct download){
        .call = call, .question = question, .arguments = json_deep_copy(arguments)};
    ask(download);
}
