#include "store/writer/lane_count.h"

enum {
    PERIOD_MS = 250,
    PERIOD_COMMITS = 8,
    PERCENT_AT_LIMIT = 60, /* of a period, for which a lane had work for several */
    PERCENT_IN_USE = 25,   /* for which an extra lane had any */
    SHORTEST_PAUSE = 4,
    LONGEST_PAUSE = 64,
    LONGEST_UNREVIEWED_MS = 10000,
};

/* Of what each of the other lanes commits. More lanes mean smaller batches, which cost more CPU. */
#define LEAST_GAIN 0.2

static bool last_lane_pays(double with, double without, size_t other_lanes)
{
    return with > without * (1 + LEAST_GAIN / (double)other_lanes);
}

static void end_trial(struct lane_count *count, double rate)
{
    bool has_added = count->used > count->settled;
    bool is_kept = has_added ? last_lane_pays(rate, count->settled_rate, count->used)
                             : !last_lane_pays(count->settled_rate, rate, count->settled);
    count->used = count->settled = is_kept ? count->used : count->settled;
    count->tries_fewer = has_added != is_kept;
    if (has_added && is_kept)
        count->pause = 0;
    else if (count->pause < LONGEST_PAUSE)
        count->pause = count->pause ? 2 * count->pause : SHORTEST_PAUSE;
    count->pause_left = count->pause;
}

/* Returns whether it lacks a connection for that. */
static bool begin_trial(struct lane_count *count, bool is_at_limit, size_t connected)
{
    if (count->settled && (count->tries_fewer || !is_at_limit))
        count->used--;
    else if (count->settled < connected)
        count->used++;
    else if (count->settled && ++count->periods_unconnected % LONGEST_PAUSE == 0)
        count->tries_fewer = true;
    return count->used == count->settled;
}

static bool end_period(struct lane_count *count, struct lane_period period, int64_t length,
                       size_t connected)
{
    double rate = (double)period.bytes / (double)length;
    bool is_at_limit = 100 * period.divisible_ms >= PERCENT_AT_LIMIT * length;
    if (count->used != count->settled)
        end_trial(count, rate);
    count->settled_rate = rate;
    count->reviewed_at = period.started_at + length;
    if (!is_at_limit && 100 * period.extra_ms < PERCENT_IN_USE * length)
        count->used = count->settled = 0;
    if (count->pause_left) {
        count->pause_left--;
        return false;
    }
    return (is_at_limit || count->settled) && begin_trial(count, is_at_limit, connected);
}

/* After a pause, a trial would be compared with another load. */
static void restart_period(struct lane_count *count, int64_t now, bool follows_pause)
{
    if (now - count->reviewed_at > LONGEST_UNREVIEWED_MS)
        count->used = count->settled = 0;
    if (follows_pause)
        count->used = count->settled;
    count->period = (struct lane_period){.started_at = now};
}

bool lane_count_note(struct lane_count *count, struct lane_sample sample, size_t connected)
{
    bool follows_pause = sample.started_at - count->last_ended_at > PERIOD_MS;
    count->last_ended_at = sample.ended_at;
    if (follows_pause || sample.is_warming_up) {
        restart_period(count, sample.ended_at, follows_pause);
        return false;
    }
    struct lane_period period = count->period;
    int64_t spent = sample.ended_at - sample.started_at;
    period.commits++;
    period.bytes += sample.bytes;
    period.divisible_ms += sample.is_divisible ? spent : 0;
    period.extra_ms += sample.is_extra ? spent : 0;
    int64_t length = sample.ended_at - period.started_at;
    bool is_over = length >= PERIOD_MS && period.commits >= PERIOD_COMMITS;
    count->period = is_over ? (struct lane_period){.started_at = sample.ended_at} : period;
    return is_over && end_period(count, period, length, connected);
}
