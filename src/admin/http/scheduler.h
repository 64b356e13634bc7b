/* Runs long work on the event loop in small steps. All tasks together get one slice of each loop
 * turn, and take turns within it. */
#pragma once

#include "base/list.h"
#include "base/timer.h"

struct scheduler;

struct task {
    struct list link;
    struct scheduler *scheduler;
    void (*step)(struct task *task); /* is called again and again, until it pauses or ends */
};

struct scheduler *scheduler_create(struct clock *clock);

/* Runs every task to its end, at once. A task must not pause from then on. */
void scheduler_stop(struct scheduler *scheduler);
bool scheduler_is_stopping(const struct scheduler *scheduler);
void scheduler_destroy(struct scheduler *scheduler);

/* How many tasks, paused or not, have that step. */
size_t scheduler_count(const struct scheduler *scheduler, void (*step)(struct task *task));

/* The first step is never taken inside this call. */
void task_start(struct scheduler *scheduler, struct task *task, void (*step)(struct task *task));

/* A paused task is also resumed each second, to see whether its wait still makes sense. */
void task_pause(struct task *task);
void task_resume(struct task *task);
void task_end(struct task *task);
