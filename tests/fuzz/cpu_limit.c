#include "cpu_limit.h"

#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { SECONDS_FOR_AN_INPUT = 10 };

static volatile sig_atomic_t left_for_run;
static volatile sig_atomic_t left_for_input;

/* libFuzzer saves the input on SIGABRT, and ends the run after this input on SIGUSR1. */
static void on_cpu_second(int signal_number)
{
    static const char hang[] = "an input took too much CPU time\n";
    (void)signal_number;
    if (left_for_input-- == 0) {
        (void)!write(STDERR_FILENO, hang, sizeof hang - 1);
        abort();
    }
    if (--left_for_run == 0)
        raise(SIGUSR1);
}

/* ITIMER_PROF goes by samples, and on a busy machine runs a tenth ahead of this clock. */
static void start(const char *seconds)
{
    left_for_run = (sig_atomic_t)strtol(seconds, NULL, 10);
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = on_cpu_second, .sa_flags = SA_RESTART},
              NULL);
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGPROF};
    struct itimerspec each_second = {.it_interval.tv_sec = 1, .it_value.tv_sec = 1};
    timer_t timer;
    if (timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer) != 0 ||
        timer_settime(timer, 0, &each_second, NULL) != 0)
        abort();
}

void cpu_limit_begin_input(void)
{
    static bool has_begun;
    left_for_input = SECONDS_FOR_AN_INPUT;
    if (has_begun)
        return;
    has_begun = true;
    const char *seconds = getenv("FUZZ_CPU_SECONDS");
    if (seconds)
        start(seconds);
}
