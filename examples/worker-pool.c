/*
 * A pool of threads that factor the numbers sent to queue:factor, and stop once it is drained. Each thread settles its
 * own message when it is done, in whatever order that is. Run zjms-dispatcher. The argument is the number of threads.
 */
#include <pthread.h>
#include <string.h>

#include "check.h"

enum { MOST_THREADS = 64, IDLE_MS = 100, RETRY_MS = 1000 };

static zjms_context_t *jms;
static zjms_consumer_t *jobs;
/* Any thread may receive and settle at any time, but a session makes its other calls for one thread at a time. */
static pthread_mutex_t session_lock = PTHREAD_MUTEX_INITIALIZER;

static bool read_number(zjms_message_t *job, long long *number)
{
    const char *text;
    char *end;
    if (zjms_message_get_text(job, &text, NULL) != ZJMS_OK || !text || strlen(text) > 18)
        return false;
    *number = strtoll(text, &end, 10);
    return *end == '\0' && *number >= 2;
}

static zjms_err_t send_factors(long long number)
{
    char text[256];
    int size = snprintf(text, sizeof text, "%lld:", number);
    for (long long factor = 2; number > 1; factor = factor * factor > number ? number : factor + 1)
        for (; number % factor == 0; number /= factor)
            size += snprintf(text + size, sizeof text - (size_t)size, " %lld", factor);
    pthread_mutex_lock(&session_lock);
    zjms_err_t err = zjms_context_send_text(jms, "queue:factors", text);
    pthread_mutex_unlock(&session_lock);
    return err;
}

static zjms_err_t work(zjms_message_t *job)
{
    long long number;
    /* Trying again would not help, so it goes to queue:DLQ.factor at once. */
    if (!read_number(job, &number))
        return zjms_message_reject(job, "not a number from 2 up, of at most 18 digits");
    /* This may pass, as when the queue of results is full. The other jobs go on meanwhile. */
    if (send_factors(number) != ZJMS_OK)
        return zjms_message_release(job, RETRY_MS);
    return zjms_message_acknowledge(job);
}

static void *run_worker(void *unused)
{
    /* A service would wait with ZJMS_FOREVER. */
    for (bool is_drained = false; !is_drained;) {
        zjms_message_t *job;
        zjms_err_t err = zjms_consumer_receive(jobs, IDLE_MS, &job);
        if (err == ZJMS_ETIMEDOUT) {
            pthread_mutex_lock(&session_lock);
            check(zjms_consumer_get_drained(jobs, &is_drained));
            pthread_mutex_unlock(&session_lock);
            continue;
        }
        check(err);
        /* A job that could not be settled comes again. */
        if (work(job) != ZJMS_OK)
            fprintf(stderr, "%s\n", zjms_error_detail());
        zjms_message_destroy(&job);
    }
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t threads[MOST_THREADS];
    long count = count_argument(argc, argv, 4);
    if (count < 1 || count > MOST_THREADS) {
        fprintf(stderr, "the number of threads is from 1 to %d\n", MOST_THREADS);
        return 2;
    }
    check(zjms_context_new(NULL, ZJMS_INDIVIDUAL_ACKNOWLEDGE, &jms));
    check(zjms_context_new_consumer(jms, "queue:factor", NULL, &jobs));

    for (long i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, run_worker, NULL) != 0)
            return EXIT_FAILURE;
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);

    zjms_consumer_destroy(&jobs);
    check(zjms_context_close(jms));
    zjms_context_destroy(&jms);
    return 0;
}
