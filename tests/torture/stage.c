#include "torture/stage.h"

#include <assert.h>
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "store/admin.h"
#include "support/relay.h"
#include "torture/worker.h"

enum { HANG_MS = 60000 };

/* The homes' short timeouts are for the workers. A step of the run must outlast a slow machine. */
#define PATIENT "export ZJMS_CONNECT_TIMEOUT=50s ZJMS_SEND_TIMEOUT=50s; "

void stage_fail(stage_t *self, const char *format, ...)
{
    if (*self->failure)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(self->failure, sizeof self->failure, format, arguments);
    va_end(arguments);
}

void stage_log(stage_t *self, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(self->log, "torture, at %.3f s and %lld confirmed: ", (double)(clock_boot_ms() - self->start_ms) / 1000,
            (long long)judge_confirmed(self->judge));
    vfprintf(self->log, format, arguments);
    fprintf(self->log, "\n");
    fflush(self->log);
    va_end(arguments);
}

/* The child belongs to the host, prints to the log, and does not outlive the supervisor. */
static pid_t fork_on(const stage_t *self, const host_t *host)
{
    fflush(NULL);
    pid_t pid = fork();
    if (pid < 0)
        give_up("fork");
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setpgid(0, 0);
        dup2(fileno(self->log), STDOUT_FILENO);
        dup2(fileno(self->log), STDERR_FILENO);
        setenv("ZJMS_HOME", host->home, 1);
    }
    return pid;
}

void stage_start_errand(stage_t *self, const host_t *host, const char *script)
{
    if (!self->errand && (self->errand = fork_on(self, host)) == 0)
        run_script(script);
}

static void collect_errand(stage_t *self, int options)
{
    int status;
    if (self->errand && TEMP_FAILURE_RETRY(waitpid(self->errand, &status, options)) == self->errand) {
        self->errand = 0;
        self->errands_done += status == 0;
    }
}

/* Run a script to its end, with the actors going on meanwhile if `ticking`. It does not count as an errand. */
static bool run_on(stage_t *self, const host_t *host, const char *script, bool ticking)
{
    int done = self->errands_done;
    stage_start_errand(self, host, script);
    while (ticking && self->errand && stage_tick(self))
        continue;
    collect_errand(self, 0);
    bool succeeded = self->errands_done > done;
    self->errands_done = done;
    return succeeded;
}

void stage_run(stage_t *self, const host_t *host, const char *format, ...)
{
    char script[4 * PATH_MAX] = PATIENT, *step = script + strlen(PATIENT);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(step, sizeof script - strlen(PATIENT), format, arguments);
    va_end(arguments);
    if (!*self->failure && !run_on(self, host, script, true))
        stage_fail(self, "this failed: %s", step);
    self->last_progress_ms = clock_boot_ms();
}

void stage_log_state(stage_t *self, const host_t *host)
{
    run_on(self, host,
           "for ask in status 'queue list' 'subscription list' 'why queue:'{jobs,orders,fills}; do"
           " ZJMS_CONNECT_TIMEOUT=1s zjms-admin $ask; done",
           false);
}

actor_t *stage_add_actor(stage_t *self, actor_t actor)
{
    assert(self->actor_count < (int)COUNT_OF(self->actors));
    actor.kind = ACTOR_OTHER;
    self->actors[self->actor_count] = actor;
    return &self->actors[self->actor_count++];
}

static void run_relay(const actor_t *actor)
{
    relay_run(actor->port, actor->target_port);
    give_up("relay");
}

actor_t *stage_add_relay(stage_t *self, host_t *host, int target_port)
{
    return stage_add_actor(
        self,
        (actor_t){.name = "relay", .host = host, .run = run_relay, .port = reserve_port(), .target_port = target_port});
}

actor_t *stage_actor_of(stage_t *self, const host_t *host, actor_kind_t kind)
{
    actor_t *actor = &self->actors[ROLES];
    while (actor->host != host || actor->kind != kind)
        actor++;
    return actor;
}

static void start_actor(stage_t *self, actor_t *actor)
{
    if (actor->kind == ACTOR_DISPATCHER)
        actor->host->syncs_may_fail = faults_syncs_to_fail(actor->host->faults) > 0;
    actor->life++;
    if ((actor->pid = fork_on(self, actor->host)) > 0)
        return;
    if (actor->kind == ACTOR_DISPATCHER)
        host_run_dispatcher(actor->host);
    if (actor->kind == ACTOR_RELAY)
        host_run_relay(actor->host);
    if (actor->kind == ACTOR_CLIENT_RELAY)
        host_run_client_relay(actor->host);
    if (actor->kind == ACTOR_OTHER)
        actor->run(actor);
    if (actor->config)
        setenv("ZJMS_CONFIG", actor->config, 1);
    int role = (int)(actor - self->actors);
    if (self->board->is_network)
        host_become_client(actor->host, self->hosts, self->host_count);
    worker_run(self->board, role, (int)(actor->host - self->hosts), actor->life,
               self->seed * 7919 + actor->life * ROLES + (unsigned)role);
}

/* Whether it has ended. `sent` is the signal that the supervisor gave it, or 0. */
static bool collect(stage_t *self, actor_t *actor, int sent)
{
    int status;
    if (TEMP_FAILURE_RETRY(waitpid(actor->pid, &status, sent == SIGKILL ? 0 : WNOHANG)) != actor->pid)
        return false;
    actor->pid = 0;
    actor->stopped_until_ms = 0;
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    bool obeyed = sent && (code == 0 || code == 128 + sent);
    bool could_not_start = code == 1 && actor->kind == ACTOR_DISPATCHER && actor->host->syncs_may_fail;
    if (code == 0 && actor->kind == ACTOR_WORKER)
        actor->finished = true;
    else if (!obeyed && !could_not_start)
        stage_fail(self, "the %s of %s ended with status %d", actor->name, actor->host->label, code);
    return true;
}

static void end_faults(stage_t *self, int64_t now_ms)
{
    for (actor_t *actor = self->actors; actor < self->actors + self->actor_count; actor++)
        if (actor->stopped_until_ms && actor->stopped_until_ms <= now_ms) {
            kill(actor->pid, SIGCONT);
            actor->stopped_until_ms = 0;
        }
    for (host_t *host = self->hosts; host < self->hosts + self->host_count; host++)
        if (host->full_until_ms && host->full_until_ms <= now_ms) {
            faults_free_disk(host->faults);
            host->full_until_ms = 0;
        }
}

void stage_heal(stage_t *self)
{
    end_faults(self, NEVER);
    for (int i = 0; i < self->host_count; i++)
        faults_fail_syncs(self->hosts[i].faults, 0, 0);
}

static bool watch(stage_t *self)
{
    pause_ms(1);
    int64_t now_ms = clock_boot_ms();
    end_faults(self, now_ms);
    collect_errand(self, WNOHANG);
    if (judge_read(self->judge) > 0)
        self->last_progress_ms = now_ms;
    if (now_ms - self->last_progress_ms <= HANG_MS)
        return true;
    stage_fail(self, "no message has moved for %d seconds", HANG_MS / 1000);
    return false;
}

void stage_end_actor(stage_t *self, actor_t *actor, int signal_number)
{
    if (!actor->pid)
        return;
    kill(actor->pid, signal_number);
    while (!collect(self, actor, signal_number))
        if (!watch(self))
            kill(actor->pid, signal_number = SIGKILL);
}

void stage_keep_away(stage_t *self, actor_t *actor, int signal_number)
{
    stage_end_actor(self, actor, signal_number);
    actor->absent_until_ms = NEVER;
}

void stage_freeze(actor_t *actor)
{
    if (actor->pid && kill(actor->pid, SIGSTOP) == 0)
        actor->stopped_until_ms = NEVER;
}

void stage_let_run(actor_t *actor)
{
    if (actor->stopped_until_ms)
        kill(actor->pid, SIGCONT);
    actor->stopped_until_ms = actor->absent_until_ms = 0;
}

bool stage_tick(stage_t *self)
{
    int64_t now_ms = clock_boot_ms();
    for (actor_t *actor = self->actors; actor < self->actors + self->actor_count; actor++)
        if ((!actor->pid || collect(self, actor, 0)) && !actor->finished && actor->absent_until_ms <= now_ms &&
            !*self->failure)
            start_actor(self, actor);
    return watch(self) && !*self->failure;
}

static void await_script(stage_t *self, const host_t *host, const char *script)
{
    while (!*self->failure && !run_on(self, host, script, true))
        continue;
}

static void await_links(stage_t *self)
{
    char script[128];
    snprintf(script, sizeof script, "test $(zjms-admin peer list --json | grep -c '\"reachable\":true') -ge %d",
             self->host_count - 1);
    for (int i = 0; i < self->host_count; i++)
        await_script(self, &self->hosts[i], script);
}

/* A subscription can be made only while all hosts can be reached, so the workers wait. */
static void form_group(stage_t *self)
{
    if (!run_on(self, &self->hosts[0], "zjms-admin keygen \"$ZJMS_HOME/../key\"", false))
        stage_fail(self, "the group's key could not be made");
    await_links(self);
}

/* Network clients have to move by themselves, but a reader that waits to fill its batch would keep the host. */
static void keep_workers_away(stage_t *self, const host_t *host, int64_t until_ms)
{
    for (actor_t *actor = self->actors; actor < self->actors + ROLES; actor++) {
        if (actor->host == host && (!self->board->is_network || roles[actor - self->actors].work == WORK_READ)) {
            stage_end_actor(self, actor, SIGKILL);
            actor->absent_until_ms = until_ms;
        }
    }
}

void stage_retire(stage_t *self, host_t *host)
{
    char script[256];
    stage_heal(self);
    while (self->errand && stage_tick(self))
        continue;
    await_links(self);
    stage_log(self, "retiring %s", host->label);
    keep_workers_away(self, host, NEVER);
    stage_run(self, host, "zjms-admin peer retire %s", host->label);
    stage_end_actor(self, stage_actor_of(self, host, ACTOR_DISPATCHER), SIGKILL);
    snprintf(script, sizeof script, "peers=$(zjms-admin peer list) && ! grep -q %s <<<\"$peers\"", host->label);
    for (host_t *other = self->hosts; other < self->hosts + self->host_count; other++)
        if (other != host)
            await_script(self, other, script);
    await_script(self, host, PATIENT "zjms-admin peer reidentify");
    await_links(self);
    keep_workers_away(self, host, 0);
}

void stage_open(stage_t *self, const char *folder, int host_count, bool is_network, int64_t most_backlog, unsigned seed)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.2000s/log", folder);
    *self = (stage_t){.host_count = host_count, .seed = seed, .log = fopen(path, "ae")};
    self->board = mmap(NULL, sizeof *self->board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (!self->log || self->board == MAP_FAILED)
        give_up(path);
    self->board->most_backlog = most_backlog;
    self->board->is_network = is_network;
    self->board->workers_move = is_network && host_count > 1;
    self->judge = judge_new(self->board, self->log);
    self->start_ms = self->last_progress_ms = clock_boot_ms();
    hosts_make(self->hosts, host_count, folder, is_network);
    for (const role_t *role = roles; role < roles + ROLES; role++)
        self->actors[self->actor_count++] =
            (actor_t){.name = role->name, .host = &self->hosts[role->host % host_count], .absent_until_ms = NEVER};
    for (host_t *host = self->hosts; host < self->hosts + host_count; host++) {
        self->actors[self->actor_count++] = (actor_t){.kind = ACTOR_DISPATCHER, .name = "dispatcher", .host = host};
        if (host_count > 1)
            self->actors[self->actor_count++] = (actor_t){.kind = ACTOR_RELAY, .name = "relay", .host = host};
        if (is_network)
            self->actors[self->actor_count++] =
                (actor_t){.kind = ACTOR_CLIENT_RELAY, .name = "clients' relay", .host = host};
    }
    if (host_count > 1)
        form_group(self);
    if (is_network)
        stage_run(self, &self->hosts[0], "%s", host_user_script);
    for (actor_t *actor = self->actors; actor < self->actors + self->actor_count; actor++)
        actor->absent_until_ms = 0;
}

static void log_finding(void *user, const char *sentence)
{
    stage_log(user, "%s", sentence);
}

void stage_strike(stage_t *self)
{
    stage_heal(self);
    collect_errand(self, 0);
    for (int i = 0; i < self->host_count && *self->failure; i++)
        if (!self->hosts[i].is_on_postgresql)
            stage_log_state(self, &self->hosts[i]);
    for (actor_t *actor = self->actors; actor < self->actors + self->actor_count; actor++)
        stage_end_actor(self, actor,
                        actor->stop_signal                                  ? actor->stop_signal
                        : actor->kind != ACTOR_DISPATCHER || *self->failure ? SIGKILL
                                                                            : SIGTERM);
    judge_read(self->judge);
    for (int i = 0; i < self->host_count; i++) {
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "%s/" STORE_FOLDER, self->hosts[i].home);
        if (!self->hosts[i].is_on_postgresql &&
            store_check(folder, &(store_report_t){.finding = log_finding, .user = self}) != ZJMS_OK)
            stage_fail(self, "%s", zjms_error_detail());
    }
}

void stage_close(stage_t *self)
{
    for (int i = 0; i < self->host_count; i++)
        host_close(&self->hosts[i]);
    judge_destroy(&self->judge);
    munmap(self->board, sizeof *self->board);
    fclose(self->log);
}
