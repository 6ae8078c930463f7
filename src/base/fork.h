/* Surviving a fork, which keeps all memory but only the thread that called it. */
#ifndef OG_BASE_FORK_H
#define OG_BASE_FORK_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Above 0, and higher in a child than it ever was in the parent. */
unsigned og_process_generation(void);

/* A fork waits until no other thread holds a mutex through these, so a child finds them all free,
 * and what they guard whole. Gives up, with false, once `*cancel` is set. That may be NULL. */
bool og_lock(pthread_mutex_t *mutex, const atomic_bool *cancel);
void og_unlock(pthread_mutex_t *mutex);

#endif
