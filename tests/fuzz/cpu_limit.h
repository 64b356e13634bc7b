/* Limits a run, and each input, by CPU time. libFuzzer's own limits go by the wall clock, so on a
 * busy machine they would cut a run short, and take an input that waits for a core for a hang. */
#pragma once

/* Call it before each input. It limits nothing unless FUZZ_CPU_SECONDS is set. */
void cpu_limit_begin_input(void);
