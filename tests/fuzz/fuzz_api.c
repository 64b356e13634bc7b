/* An administrator's request to the management API: the method's initial (O for POST), the URI, a
 * line break and the body. */
#include "admin/http/router.h"
#include "api_fixture.h"
#include "codec/json.h"
#include "table_text.h"
#include "target.h"

static struct api_request request;
static unsigned answers;

static void check_answer(void *context, const struct api_response *response)
{
    (void)context;
    answers++;
    EXPECT(response->status >= HTTP_OK && response->status <= HTTP_SERVUNAVAIL);
    EXPECT(response->status != HTTP_INTERNAL);
    if (response->status >= HTTP_BADREQUEST)
        EXPECT(json_bytes(response->body, "reason").size > 0);
    char *body = json_dumps(response->body, JSON_ENCODE_ANY);
    EXPECT(body || !response->body);
    free(body);
    EXPECT(!response->location || !strpbrk(response->location, "\r\n"));
}

static void call(struct api *api)
{
    answers = 0;
    router_serve(api, &request, check_answer, NULL);
}

static bool is_answered(void)
{
    EXPECT(answers <= 1);
    return answers;
}

static enum evhttp_cmd_type method_of(uint8_t initial)
{
    return initial == 'P'   ? EVHTTP_REQ_PUT
           : initial == 'O' ? EVHTTP_REQ_POST
           : initial == 'D' ? EVHTTP_REQ_DELETE
                            : EVHTTP_REQ_GET;
}

void fuzz(struct bytes input)
{
    struct bytes line = NO_BYTES;
    uint8_t initial = next_byte(&input);
    take_until(&input, '\n', &line);
    struct bytes uri = bytes_copy(line);
    request = (struct api_request){.method = method_of(initial),
                                   .uri = (const char *)uri.data,
                                   .user_name = BYTES("guest"),
                                   .body = input,
                                   .form = ANSWER_AS_TEXT};
    api_fixture_run(call, is_answered);
    bytes_free(uri);
}
