/* Asking now and then whether a run is to stop. */
#include "engine.h"
#include "platform.h"

void pte_start_polling(pte_run *run) {
    atomic_store_explicit(&run->stopped, 0, memory_order_relaxed);
    run->asked_at = os_rough_nanoseconds();
}

/* The clock is read at every step, so a few milliseconds of error are a fair price for a fifth of the cost. */
int pte_poll(pte_run *run) {
    if (atomic_load_explicit(&run->stopped, memory_order_relaxed)) return 1;
    if (os_rough_nanoseconds() - run->asked_at < __atomic_load_n(run->poll_interval, __ATOMIC_RELAXED)) return 0;
    int stops = run->should_stop(run->context);
    atomic_store_explicit(&run->stopped, stops, memory_order_relaxed);
    run->asked_at = os_rough_nanoseconds();
    return stops;
}
