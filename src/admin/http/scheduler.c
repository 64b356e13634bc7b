#include "admin/http/scheduler.h"

#include <malloc.h>
#include <time.h>

enum { SLICE_MICROSECONDS = 5000, REVIEW_MS = 1000, TRIM_AFTER_SLICES = 10 };

struct scheduler {
    struct clock *clock;
    struct list ready;
    struct list paused;
    struct timer slice_timer;
    struct timer review_timer;
    int64_t next_slice_at; /* a timer that is due at once would fire in the same loop turn */
    size_t full_slices;    /* since the heap was last trimmed */
    bool is_stopping;
};

static int64_t microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* False if no task is ready. */
static bool take_step(struct scheduler *scheduler)
{
    struct task *task = LIST_FIRST_OF(&scheduler->ready, struct task, link);
    if (!task)
        return false;
    list_move_to_end(&scheduler->ready, &task->link);
    task->step(task);
    return true;
}

static void plan_slice(struct scheduler *scheduler)
{
    timer_set(scheduler->clock, &scheduler->slice_timer,
              list_is_empty(&scheduler->ready) ? NEVER : scheduler->next_slice_at);
}

static void plan_review(struct scheduler *scheduler)
{
    timer_set_by(scheduler->clock, &scheduler->review_timer, scheduler->clock->now + REVIEW_MS);
}

static void on_slice_due(struct timer *timer)
{
    struct scheduler *scheduler = CONTAINER_OF(timer, struct scheduler, slice_timer);
    int64_t end = microseconds() + SLICE_MICROSECONDS;
    while (take_step(scheduler) && microseconds() < end)
        continue;
    scheduler->next_slice_at = scheduler->clock->now + 1;
    scheduler->full_slices += !list_is_empty(&scheduler->ready);
    plan_slice(scheduler);
    plan_review(scheduler);
}

static void on_review_due(struct timer *timer)
{
    struct scheduler *scheduler = CONTAINER_OF(timer, struct scheduler, review_timer);
    /* What long work has freed lies amid the heap, where it would stay resident. */
    if (scheduler->full_slices >= TRIM_AFTER_SLICES && list_is_empty(&scheduler->ready)) {
        malloc_trim(0);
        scheduler->full_slices = 0;
    }
    list_insert_all_after(&scheduler->ready, &scheduler->paused);
    plan_slice(scheduler);
}

struct scheduler *scheduler_create(struct clock *clock)
{
    struct scheduler *scheduler = allocate(sizeof *scheduler);
    *scheduler = (struct scheduler){
        .clock = clock, .slice_timer.fire = on_slice_due, .review_timer.fire = on_review_due};
    list_init(&scheduler->ready);
    list_init(&scheduler->paused);
    return scheduler;
}

void scheduler_stop(struct scheduler *scheduler)
{
    scheduler->is_stopping = true;
    list_insert_all_after(&scheduler->ready, &scheduler->paused);
    while (take_step(scheduler))
        continue;
}

bool scheduler_is_stopping(const struct scheduler *scheduler)
{
    return scheduler->is_stopping;
}

void scheduler_destroy(struct scheduler *scheduler)
{
    scheduler_stop(scheduler);
    timer_cancel(scheduler->clock, &scheduler->slice_timer);
    timer_cancel(scheduler->clock, &scheduler->review_timer);
    free(scheduler);
}

size_t scheduler_count(const struct scheduler *scheduler, void (*step)(struct task *task))
{
    size_t count = 0;
    list_for_each (task, &scheduler->ready, struct task, link)
        count += task->step == step;
    list_for_each (task, &scheduler->paused, struct task, link)
        count += task->step == step;
    return count;
}

void task_start(struct scheduler *scheduler, struct task *task, void (*step)(struct task *task))
{
    *task = (struct task){.scheduler = scheduler, .step = step};
    list_init(&task->link);
    task_resume(task);
}

void task_pause(struct task *task)
{
    list_move_to_end(&task->scheduler->paused, &task->link);
    plan_review(task->scheduler);
}

void task_resume(struct task *task)
{
    list_move_to_end(&task->scheduler->ready, &task->link);
    plan_slice(task->scheduler);
}

void task_end(struct task *task)
{
    list_remove(&task->link);
}
