#include "bench/report.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <zjms.h>

typedef struct {
    char text[64];
} cell_t;

const char *figure_name(figure_t figure)
{
    static const char *const names[] = {
        [FIGURE_RATE] = "messages/s",
        [FIGURE_DELIVERIES] = "deliveries/s",
        [FIGURE_SEND_RATE] = "sends/s",
        [FIGURE_WORST_MS] = "other queue ms",
        [FIGURE_MEDIAN_US] = "median us",
        [FIGURE_P99_US] = "p99 us",
        [FIGURE_P999_US] = "p99.9 us",
        [FIGURE_MEMORY_MIB] = "memory MiB",
        [FIGURE_FIRST_MESSAGE_MS] = "first message ms",
        [FIGURE_ALL_KEYS_MS] = "all keys ms",
        [FIGURE_IDLE_CPU_PERCENT] = "idle CPU %",
        [FIGURE_PUBLISH_MS] = "ms a publish",
        [FIGURE_STORED_BYTES] = "bytes a publish",
    };
    return names[figure];
}

/* To three digits, which is more than the noise allows. */
static cell_t number(double value)
{
    cell_t cell = {"-"};
    const char *unit = value >= 1e6 ? "M" : value >= 1e4 ? "k" : "";
    value /= value >= 1e6 ? 1e6 : value >= 1e4 ? 1e3 : 1;
    if (isfinite(value))
        snprintf(cell.text, sizeof cell.text, "%.*f%s", value >= 100 ? 0 : value >= 10 ? 1 : 2, value, unit);
    return cell;
}

static cell_t spread(spread_t values)
{
    cell_t cell = {"-"};
    if (isfinite(values.median))
        snprintf(cell.text, sizeof cell.text, "%.16s (%.16s to %.16s)", number(values.median).text,
                 number(values.least).text, number(values.most).text);
    return cell;
}

static cell_t bound(figure_t figure, double value)
{
    cell_t cell = {""};
    if (value != 0)
        snprintf(cell.text, sizeof cell.text, "%s %g", figure_more_is_better(figure) ? ">=" : "<=", value);
    return cell;
}

static void print_processor(void)
{
    char line[256];
    FILE *processors = fopen("/proc/cpuinfo", "re");
    if (!processors)
        return;
    while (fgets(line, sizeof line, processors)) {
        if (strncmp(line, "model name", strlen("model name")) == 0 && strchr(line, ':')) {
            line[strcspn(line, "\n")] = '\0';
            printf(" of%s", strchr(line, ':') + 1);
            break;
        }
    }
    fclose(processors);
}

void report_setting(const contest_options_t *options)
{
    struct utsname system;
    uname(&system);
    printf("zjms %s on %ld cores", zjms_version(), sysconf(_SC_NPROCESSORS_ONLN));
    print_processor();
    printf(", %s %s.\nEach cell is the median (least to most) of %d alternating rounds of %g s.\n", system.sysname,
           system.release, options->rounds, (double)options->duration_ms / 1000);
}

static void print_rule(const int *widths)
{
    for (; *widths; widths++)
        printf("|%.*s", *widths + 2, "----------------------------------------");
    puts("|");
}

void report_contest(const contest_t *contest)
{
    static const char row[] = "| %-16s | %-16s | %-24s | %-24s |\n";
    const workload_t *workload = contest->workload;
    printf("\n%s: %s\n\n", workload->name, workload->title);
    printf(row, "figure", "system", "measured", "zjms / system");
    print_rule((const int[]){16, 16, 24, 24, 0});
    for (figure_t figure = 0; figure < FIGURE_COUNT; figure++) {
        for (int i = 0; i < contest->entrant_count && (workload->stats & 1U << figure); i++) {
            const entrant_t *entrant = &contest->entrants[i];
            bool compares = i > 0 && !entrant->failed && !contest->entrants[0].failed;
            printf(row, i == 0 ? figure_name(figure) : "", entrant->name,
                   entrant->failed ? "failed" : spread(contest_figure(contest, entrant, figure)).text,
                   compares ? spread(contest_ratio(contest, entrant, figure)).text : "");
        }
    }
    fflush(stdout);
}

int report_targets(const contest_t *contests, int count)
{
    static const char row[] = "| %-13s | %-16s | %-13s | %-22s | %-7s | %-6s | %-9s |\n";
    int judged = 0;
    int missed = 0;
    for (const contest_t *contest = contests; contest < contests + count; contest++) {
        for (int i = 0; i < MAX_TARGETS; i++) {
            verdict_t verdict;
            if (!contest_judge(contest, i, &verdict))
                continue;
            if (judged++ == 0) {
                puts("\nTargets: zjms's figure as a multiple of the rival's, or by itself\n");
                printf(row, "workload", "figure", "rival", "zjms", "must", "aim", "verdict");
                print_rule((const int[]){13, 16, 13, 22, 7, 6, 9, 0});
            }
            const target_t *target = verdict.target;
            const char *short_of_aim = target->must == 0 ? "under aim" : "met";
            printf(row, contest->workload->name, figure_name(target->figure), verdict.rival ? verdict.rival->name : "",
                   spread(verdict.result).text, bound(target->figure, target->must).text,
                   bound(target->figure, target->aim).text,
                   !verdict.meets_must ? "MISSED"
                   : verdict.meets_aim ? "aim met"
                                       : short_of_aim);
            missed += !verdict.meets_must;
        }
    }
    return missed;
}
