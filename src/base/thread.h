/* Runs a call that may block for long, such as connecting, on a thread of its own. Unlike a
 * worker's job it delays no other, and nobody has to wait for its end. */
#pragma once

#include <pthread.h>

struct event_base;
struct thread;

struct thread_calls {
    /* On the thread, so it may touch only what the context owns. Left out if no thread can be
     * started, so the context begins as a failure. */
    void (*work)(void *context);

    /* On the loop, on a later turn. The thread is freed by then. */
    void (*done)(void *context);

    /* In place of `done` for one that was abandoned, on either thread. Frees the context. */
    void (*discard)(void *context);
};

/* Borrows `calls`. */
struct thread *thread_start(struct event_base *base, const struct thread_calls *calls,
                            void *context);

/* Returns at once, and the caller touches the context no more. Accepts NULL. */
void thread_abandon(struct thread *thread);

/* Ends the process if an abandoned thread may still run. The libraries' exit handlers would free
 * what it uses. */
void threads_exit_if_abandoned(int status);

/* As pthread_create, but signals stay with the loop's thread. */
int thread_create_without_signals(pthread_t *id, void *(*start)(void *), void *argument);
