#include "bridge/stream/survey.h"

enum { RANGE_LENGTH = 8192 };

static void on_answer(void *context, const struct probe_answer *answer);

static void ask(struct survey *survey, struct probe_question question)
{
    survey->question = question;
    survey->probe = stream_probe_start(survey->client, survey->stream, question, on_answer, survey);
    if (!survey->probe)
        survey->done(survey->context, &(struct probe_answer){0});
}

static void ask_as_consumer(struct survey *survey)
{
    ask(survey, (struct probe_question){.kind = survey->is_of_target ? PROBE_TYPE : PROBE_LAST});
}

/* Others may have published since the last copy, so it reads backwards until it meets one. */
static void on_read(struct survey *survey, struct queue_position found)
{
    bool is_last = survey->question.kind == PROBE_LAST;
    bool has_earlier = found.first > 0 && (is_last || found.first < survey->question.to);
    if (is_last)
        survey->position = found;
    survey->position.copied = found.copied;
    int64_t from = found.first > RANGE_LENGTH ? found.first - RANGE_LENGTH : 0;
    if (survey->is_of_target && !found.copied && has_earlier)
        ask(survey, (struct probe_question){PROBE_RANGE, from, found.first});
    else
        survey->done(survey->context, &(struct probe_answer){true, NULL, survey->position});
}

static void on_answer(void *context, const struct probe_answer *answer)
{
    struct survey *survey = context;
    enum probe_kind kind = survey->question.kind;
    survey->probe = NULL;
    survey->keeps_offsets = kind == PROBE_POSITION;
    /* In a rolling upgrade, the vhost's owner may be older than the server that was dialled. */
    if (kind == PROBE_POSITION && answer->refusal)
        ask_as_consumer(survey);
    else if (kind == PROBE_POSITION || !answer->is_known || !answer->position.is_stream)
        survey->done(survey->context, answer);
    else if (kind == PROBE_TYPE)
        ask(survey, (struct probe_question){.kind = PROBE_LAST});
    else
        on_read(survey, answer->position);
}

void survey_start(struct survey *survey)
{
    if (client_server_has(survey->client, ORIGIN_CAPABILITY))
        ask(survey, (struct probe_question){.kind = PROBE_POSITION});
    else
        ask_as_consumer(survey);
}

void survey_abandon(struct survey *survey)
{
    stream_probe_abandon(survey->probe);
    survey->probe = NULL;
}
