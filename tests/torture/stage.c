#include "torture/stage.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "store/admin.h"
#include "support/sandbox.h"
#include "torture/worker.h"

enum { HANG_MS = 60000 };

/* Little memory, so that backlogs go to the disk and come back from it. */
#define SETTINGS "max_deliveries = none\nmax_memory = 8MiB\nsend_timeout = 2s\nconnect_timeout = 2s\n"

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
    fprintf(self->log, "torture, at %lld confirmed: ", (long long)judge_confirmed(self->judge));
    vfprintf(self->log, format, arguments);
    fprintf(self->log, "\n");
    fflush(self->log);
    va_end(arguments);
}

_Noreturn static void give_up(const char *what)
{
    perror(what);
    exit(1);
}

static FILE *open_in(const char *folder, const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "ae");
    if (!file)
        give_up(path);
    return file;
}

static void make_host(host_t *host, const char *folder, int index)
{
    snprintf(host->home, sizeof host->home, "%.2000s/host-%d", folder, index);
    if (mkdir(host->home, 0700) != 0 || !(host->faults = faults_new(host->home)))
        give_up(host->home);
    FILE *settings = open_in(host->home, "zjms.conf");
    if (fputs(SETTINGS, settings) < 0 || fclose(settings) != 0)
        give_up(host->home);
}

void stage_open(stage_t *self, const char *folder, unsigned seed)
{
    *self = (stage_t){.seed = seed, .log = open_in(folder, "log"), .last_progress_ms = clock_boot_ms()};
    self->board = mmap(NULL, sizeof *self->board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (self->board == MAP_FAILED)
        give_up("mmap");
    self->judge = judge_new(self->board);
    for (int i = 0; i < HOSTS; i++) {
        make_host(&self->hosts[i], folder, i);
        self->actors[ROLES + i] = (actor_t){.name = "dispatcher", .host = &self->hosts[i]};
    }
    for (int role = 0; role < ROLES; role++)
        self->actors[role] = (actor_t){.name = roles[role].name, .host = &self->hosts[role_site(&roles[role]) % HOSTS]};
}

actor_t *stage_dispatcher_of(stage_t *self, const host_t *host)
{
    return &self->actors[ROLES + (host - self->hosts)];
}

static void enter_host(const stage_t *self, const host_t *host)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setpgid(0, 0);
    dup2(fileno(self->log), STDERR_FILENO);
    setenv("ZJMS_HOME", host->home, 1);
}

/* Its $0 is the build tree. */
_Noreturn static void run_script(const char *script)
{
    execlp("bash", "bash", "-c", script, build_tree, (char *)NULL);
    perror("bash");
    _exit(127);
}

_Noreturn static void become_dispatcher(const host_t *host)
{
    buffer_t command = {0};
    buffer_printf(&command, "%s exec \"$0/bin/zjms-dispatcher\"", faults_variables(host->faults));
    run_script(command.data);
}

static void start_actor(stage_t *self, actor_t *actor)
{
    int index = (int)(actor - self->actors);
    if (index >= ROLES)
        actor->host->syncs_may_fail = faults_syncs_to_fail(actor->host->faults) > 0;
    actor->life++;
    fflush(NULL);
    actor->pid = fork();
    if (actor->pid < 0)
        give_up("fork");
    if (actor->pid > 0)
        return;
    enter_host(self, actor->host);
    if (index >= ROLES)
        become_dispatcher(actor->host);
    worker_run(self->board, index, actor->life, self->seed * 7919 + actor->life * ROLES + (unsigned)index);
}

/* Whether it has ended. `sent` is the signal that the supervisor gave it, or 0. */
static bool collect(stage_t *self, actor_t *actor, int sent)
{
    int status;
    if (TEMP_FAILURE_RETRY(waitpid(actor->pid, &status, sent == SIGKILL ? 0 : WNOHANG)) != actor->pid)
        return false;
    actor->pid = 0;
    actor->stopped_until_ms = 0;
    bool is_dispatcher = actor - self->actors >= ROLES;
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    if (code == 0 && !is_dispatcher)
        actor->finished = true;
    else if (!(sent && (code == 0 || code == 128 + sent)) &&
             !(code == 1 && is_dispatcher && actor->host->syncs_may_fail))
        stage_fail(self, "the %s ended with status %d", actor->name, code);
    return true;
}

static void end_faults(stage_t *self, int64_t now_ms)
{
    for (actor_t *actor = self->actors; actor < self->actors + ACTORS; actor++)
        if (actor->stopped_until_ms && actor->stopped_until_ms <= now_ms) {
            kill(actor->pid, SIGCONT);
            actor->stopped_until_ms = 0;
        }
    for (host_t *host = self->hosts; host < self->hosts + HOSTS; host++)
        if (host->full_until_ms && host->full_until_ms <= now_ms) {
            faults_free_disk(host->faults);
            host->full_until_ms = 0;
        }
}

void stage_heal(stage_t *self)
{
    end_faults(self, NEVER);
    for (int i = 0; i < HOSTS; i++)
        faults_fail_syncs(self->hosts[i].faults, 0, 0);
}

static bool watch(stage_t *self)
{
    pause_ms(1);
    int64_t now_ms = clock_boot_ms();
    end_faults(self, now_ms);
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

bool stage_tick(stage_t *self)
{
    for (actor_t *actor = self->actors + ACTORS - 1; actor >= self->actors && !*self->failure; actor--)
        if ((!actor->pid || collect(self, actor, 0)) && !actor->finished && !*self->failure)
            start_actor(self, actor);
    return watch(self) && !*self->failure;
}

static void log_finding(void *user, const char *sentence)
{
    stage_log(user, "%s", sentence);
}

/* Have the dispatcher say, in the log, where the messages are. */
static void log_whereabouts(stage_t *self, const host_t *host)
{
    fflush(NULL);
    pid_t pid = fork();
    if (pid == 0) {
        dup2(fileno(self->log), STDOUT_FILENO);
        enter_host(self, host);
        run_script("for ask in status 'queue list' 'subscription list' 'why queue:jobs' 'why queue:orders'"
                   " 'why queue:fills'; do \"$0/bin/zjms-admin\" $ask; done");
    }
    if (pid > 0)
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
}

void stage_strike(stage_t *self)
{
    stage_heal(self);
    for (int i = 0; i < HOSTS && *self->failure; i++)
        log_whereabouts(self, &self->hosts[i]);
    for (int i = 0; i < ACTORS; i++)
        stage_end_actor(self, &self->actors[i], i < ROLES || *self->failure ? SIGKILL : SIGTERM);
    judge_read(self->judge);
    for (int i = 0; i < HOSTS; i++) {
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "%s/" STORE_FOLDER, self->hosts[i].home);
        if (store_check(folder, &(store_report_t){.finding = log_finding, .user = self}) != ZJMS_OK)
            stage_fail(self, "%s", zjms_error_detail());
    }
}

void stage_close(stage_t *self)
{
    for (int i = 0; i < HOSTS; i++)
        faults_destroy(&self->hosts[i].faults);
    judge_destroy(&self->judge);
    munmap(self->board, sizeof *self->board);
    fclose(self->log);
}
