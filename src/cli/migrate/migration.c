#include "cli/migrate/migration.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/thread.h"
#include "bridge/command_loop.h"
#include "cli/console/listing.h"
#include "cli/migrate/moves.h"
#include "cli/migrate/remains.h"
#include "cli/migrate/round.h"

enum {
    REVIEW_MS = 100,
    /* Between rounds. The pause is as long as the last round, within these. */
    LEAST_PAUSE_MS = 1000,
    MOST_PAUSE_MS = 10000,
    REPORT_MS = 5000, /* for a change of figures alone */
    STOP_MS = 5000,
};

struct migration {
    const struct migration_settings *settings;
    struct command_loop loop;
    struct moves moves;
    struct thread *thread; /* of the round under way */
    int64_t round_at, review_at;

    int64_t quiet_since; /* NEVER while anything remains or happens */
    uint64_t quiet_total;
    json_t *reported; /* the rows last printed */
    int64_t reported_at;
    bool is_complete;
};

struct round_job {
    struct migration *migration;
    struct round *round;
};

static void print_table(const char *heading, const json_t *rows, const char *const *columns)
{
    if (!json_array_size(rows))
        return;
    printf("%s\n", heading);
    listing_print_table(rows, columns);
    printf("\n");
    fflush(stdout);
}

static void print_remains(const json_t *rows)
{
    print_table("Still on RabbitMQ:", rows, COLUMNS("waits", "what", "vhost", "name", "detail"));
}

static void report_import(const struct round *round)
{
    const char *const *columns = COLUMNS("verdict", "kind", "vhost", "name", "note");
    if (round->is_first || round->imported)
        print_table("Notes on the definitions:", round->findings, columns);
    if (round->is_first)
        print_table("What cannot be imported:", round->skipped, columns);
    if (round->imported)
        log_info("%s %zu definition(s)", round->settings->is_dry_run ? "would import" : "imported",
                 round->imported);
}

static bool have_same_subjects(const json_t *rows, const json_t *others)
{
    static const char *const keys[] = {"waits", "what", "vhost", "name"};
    for (size_t i = 0; i < json_array_size(rows); i++)
        for (size_t j = 0; j < COUNT_OF(keys); j++)
            if (strcmp(json_text_at(json_array_get(rows, i), keys[j]),
                       json_text_at(json_array_get(others, i), keys[j])) != 0)
                return false;
    return others && json_array_size(rows) == json_array_size(others);
}

static void report_remains(struct migration *migration, json_t *rows)
{
    if (json_equal(rows, migration->reported) || (have_same_subjects(rows, migration->reported) &&
                                                  alarm_now() < migration->reported_at + REPORT_MS))
        return;
    log_info("moved %" PRIu64 " message(s) in this run%s", moves_total(&migration->moves, false),
             remains_wait(rows) ? "" : "; watching for anything new");
    print_remains(rows);
    json_decref(migration->reported);
    migration->reported = json_incref(rows);
    migration->reported_at = alarm_now();
}

static json_t *list_remains(struct migration *migration, const struct round *round)
{
    json_t *rows = json_array();
    if (!round->has_succeeded)
        remains_add(rows, true, "failure", NULL, "%s", round->survey.problem.text);
    for (size_t i = 0; i < json_array_size(round->skipped); i++) {
        const json_t *finding = json_array_get(round->skipped, i);
        remains_add(rows, !migration->settings->skips_unsupported, json_text_at(finding, "kind"),
                    finding, "not imported: %s", json_text_at(finding, "note"));
    }
    if (round->is_surveyed) {
        remains_add_surveyed(rows, &round->survey);
        moves_add_remains(&migration->moves, &round->survey, rows);
    }
    return rows;
}

/* Statistics lag, and a client may connect for a moment only. So no single round decides: all must
 * be clear for the quiet time, and each queue must have been counted over AMQP within it. */
static void judge(struct migration *migration, const struct round *round, const json_t *rows)
{
    uint64_t total = moves_total(&migration->moves, true);
    if (remains_wait(rows) || round->imported || total != migration->quiet_total)
        migration->quiet_since = NEVER;
    else if (migration->quiet_since == NEVER)
        migration->quiet_since = alarm_now();
    else
        migration->is_complete =
            round->began_at >= migration->quiet_since + migration->settings->quiet_ms &&
            moves_are_counted_since(&migration->moves, greater(migration->quiet_since,
                                                               round->began_at - MOST_PAUSE_MS));
    migration->quiet_total = total;
}

static void conclude_round(struct migration *migration, const struct round *round)
{
    if (round->is_surveyed)
        moves_follow(&migration->moves, &round->survey);
    json_t *rows = list_remains(migration, round);
    if (!round->is_first) /* its rows would only say that all is starting */
        report_remains(migration, rows);
    judge(migration, round, rows);
    json_decref(rows);
    int64_t now = alarm_now();
    migration->round_at =
        now + lesser(greater(now - round->began_at, LEAST_PAUSE_MS), MOST_PAUSE_MS);
}

static void work_on_round(void *context)
{
    round_run(((struct round_job *)context)->round);
}

static void discard_round(void *context)
{
    round_free(((struct round_job *)context)->round);
    free(context);
}

static void on_round_done(void *context)
{
    struct round_job *job = context;
    job->migration->thread = NULL;
    report_import(job->round);
    conclude_round(job->migration, job->round);
    discard_round(job);
}

static void start_round(struct migration *migration)
{
    static const struct thread_calls calls = {work_on_round, on_round_done, discard_round};
    struct round_job *job = allocate(sizeof *job);
    *job = (struct round_job){
        migration, round_create(migration->settings, moves_count_connections(&migration->moves))};
    migration->thread = thread_start(migration->loop.base, &calls, job);
}

static void take_turn(struct migration *migration)
{
    command_loop_take_turn(&migration->loop, alarm_now() + REVIEW_MS);
}

static void follow(struct migration *migration)
{
    while (!migration->loop.is_told_to_stop && !migration->is_complete &&
           !*migration->moves.failure.text) {
        int64_t now = alarm_now();
        if (!migration->thread && now >= migration->round_at)
            start_round(migration);
        if (now >= migration->review_at) {
            moves_review(&migration->moves);
            migration->review_at = now + REVIEW_MS;
        }
        take_turn(migration);
    }
}

static void wait_for(struct migration *migration, bool (*is_done)(struct moves *moves))
{
    for (int64_t deadline = alarm_now() + STOP_MS;
         !is_done(&migration->moves) && alarm_now() < deadline;)
        take_turn(migration);
}

static void stop(struct migration *migration)
{
    thread_abandon(migration->thread);
    moves_stop(&migration->moves);
    wait_for(migration, moves_have_stopped);
    moves_close(&migration->moves);
    wait_for(migration, moves_have_closed);
    log_info("moved %" PRIu64 " message(s) in this run", moves_total(&migration->moves, false));
}

static bool move_all(const struct round *first, struct problem *problem)
{
    struct migration migration = {.settings = first->settings, .quiet_since = NEVER};
    command_loop_init(&migration.loop);
    moves_init(&migration.moves, migration.loop.base);
    conclude_round(&migration, first);
    follow(&migration);
    stop(&migration);
    bool is_complete =
        migration.is_complete && moves_total(&migration.moves, true) == migration.quiet_total;
    if (is_complete)
        printf("RabbitMQ may be switched off.\n");
    else if (*migration.moves.failure.text)
        *problem = migration.moves.failure;
    else
        problem_set(problem, "stopped while RabbitMQ is still needed; run it again to go on");
    moves_free(&migration.moves);
    json_decref(migration.reported);
    command_loop_free(&migration.loop);
    return is_complete;
}

static void print_dry_run(const struct survey_of_brokers *survey)
{
    json_t *rows = json_array();
    remains_add_surveyed(rows, survey);
    for (size_t i = 0; i < json_array_size(survey->queues); i++) {
        const json_t *queue = json_array_get(survey->queues, i);
        if (queue_is_movable(survey, queue))
            remains_add(rows, true, "queue", queue,
                        "%" PRId64 " ready, %" PRId64 " unacked; would be moved",
                        json_number_at(queue, "messages_ready"),
                        json_number_at(queue, "messages_unacknowledged"));
        else
            remains_add_unmoved(rows, survey, queue);
    }
    print_remains(rows);
    json_decref(rows);
}

bool migration_run(const struct migration_settings *settings, struct problem *problem)
{
    signal(SIGPIPE, SIG_IGN);
    struct round *first = round_create(settings, NULL);
    round_run(first);
    report_import(first);
    if (settings->is_dry_run && first->is_surveyed)
        print_dry_run(&first->survey);
    if (!first->has_succeeded)
        *problem = first->survey.problem;
    bool has_succeeded = first->has_succeeded && (settings->is_dry_run || move_all(first, problem));
    round_free(first);
    return has_succeeded;
}
