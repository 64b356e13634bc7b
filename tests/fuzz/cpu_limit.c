#include "cpu_limit.h"

#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/time.h>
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

static void start(const char *seconds)
{
    left_for_run = (sig_atomic_t)strtol(seconds, NULL, 10);
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = on_cpu_second, .sa_flags = SA_RESTART},
              NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_interval.tv_sec = 1, .it_value.tv_sec = 1},
              NULL);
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
