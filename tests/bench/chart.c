/* Each bar starts at parity on a logarithmic axis, and points right where zjms is better, whatever the figure. */
#include "bench/chart.h"

#include <err.h>
#include <math.h>
#include <stdio.h>

#include "bench/report.h"

enum { WIDTH = 920, LEFT = 420, RIGHT = 860, TOP = 76, ROW_HEIGHT = 26, BAR_HEIGHT = 14, MARGIN = 16 };
enum { LOWEST_POWER = -2, HIGHEST_POWER = 4 };

static double position(double advantage)
{
    double power = fmax(LOWEST_POWER, fmin(HIGHEST_POWER, log2(advantage)));
    return LEFT + (RIGHT - LEFT) * (power - LOWEST_POWER) / (HIGHEST_POWER - LOWEST_POWER);
}

static double advantage_of(const verdict_t *verdict, double ratio)
{
    return figure_more_is_better(verdict->target->figure) ? ratio : 1 / ratio;
}

static void draw_line(FILE *out, double x1, double y1, double x2, double y2, const char *colour)
{
    fprintf(out, "<path d='M%.1f %.1fL%.1f %.1f' stroke='%s'/>\n", x1, y1, x2, y2, colour);
}

static void draw_bar(FILE *out, const contest_t *contest, const verdict_t *verdict, double middle)
{
    figure_t figure = verdict->target->figure;
    double advantage = advantage_of(verdict, verdict->result.median);
    double start = position(1);
    double end = position(advantage);
    double least = position(advantage_of(verdict, verdict->result.least));
    double most = position(advantage_of(verdict, verdict->result.most));
    fprintf(out, "<text x='%d' y='%.0f' text-anchor='end'>%s <tspan fill='#666'>%s, against %s</tspan></text>\n",
            LEFT - MARGIN, middle + 4, contest->workload->name, figure_name(figure), verdict->rival->name);
    fprintf(out, "<rect x='%.1f' y='%.1f' width='%.1f' height='%d' fill='%s'/>\n", fmin(start, end),
            middle - BAR_HEIGHT / 2.0, fabs(end - start), BAR_HEIGHT, advantage >= 1 ? "#6ba3d6" : "#e8a15c");
    draw_line(out, least, middle, most, middle, "#222");
    fprintf(out, "<text x='%.1f' y='%.0f'>%.2f×</text>\n", fmax(start, fmax(least, most)) + 6, middle + 4, advantage);
}

/* With no file, only counts. */
static int draw_bars(FILE *out, const contest_t *contests, int count)
{
    int rows = 0;
    for (const contest_t *contest = contests; contest < contests + count; contest++) {
        for (int i = 0; i < MAX_TARGETS; i++) {
            verdict_t verdict;
            if (!contest_judge(contest, i, &verdict) || !verdict.rival || verdict.target->must == 0)
                continue;
            if (out)
                draw_bar(out, contest, &verdict, TOP + (rows + 0.5) * ROW_HEIGHT);
            rows++;
        }
    }
    return rows;
}

bool chart_write(const char *path, const contest_t *contests, int count)
{
    int bottom = TOP + draw_bars(NULL, contests, count) * ROW_HEIGHT;
    FILE *out = fopen(path, "we");
    if (!out) {
        warn("cannot write %s", path);
        return false;
    }
    fprintf(out,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' font-family='sans-serif' font-size='13'>\n"
            "<rect width='100%%' height='100%%' fill='#fff'/>\n"
            "<text x='%d' y='26' font-size='16' font-weight='bold'>How many times better zjms does</text>\n"
            "<text x='%d' y='46' fill='#666'>Bars are medians of alternating rounds; lines run from the worst round "
            "to the best. Times and sizes are inverted.</text>\n",
            WIDTH, bottom + MARGIN, MARGIN, MARGIN);
    for (int power = LOWEST_POWER; power <= HIGHEST_POWER; power++) {
        double x = position(exp2(power));
        draw_line(out, x, TOP, x, bottom, power == 0 ? "#222" : "#ddd");
        fprintf(out, "<text x='%.1f' y='%d' text-anchor='middle' fill='#666'>%g×</text>\n", x, TOP - 6, exp2(power));
    }
    draw_bars(out, contests, count);
    fputs("</svg>\n", out);
    if (fclose(out) == 0)
        return true;
    warn("cannot write %s", path);
    return false;
}
