#include "base/nearest.h"

#include "base/numbers.h"

static bool same_letter(char a, char b)
{
    return a == b || ((a ^ b) == 0x20 && (a | 0x20) >= 'a' && (a | 0x20) <= 'z');
}

/* Insertions, deletions, replacements and swaps of neighbours. Only the last three rows of the table are kept. */
static size_t count_edits(slice_t a, slice_t b)
{
    size_t rows[3][NEAREST_MAX_SIZE + 1] = {{0}};
    for (size_t j = 0; j <= b.size; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a.size; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3], *second_above = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b.size; j++) {
            row[j] = MIN(MIN(above[j], row[j - 1]) + 1, above[j - 1] + !same_letter(a.data[i - 1], b.data[j - 1]));
            if (i > 1 && j > 1 && same_letter(a.data[i - 1], b.data[j - 2]) &&
                same_letter(a.data[i - 2], b.data[j - 1]))
                row[j] = MIN(row[j], second_above[j - 2] + 1);
        }
    }
    return rows[a.size % 3][b.size];
}

/* Omitting a whole prefix, as in Orders for jms/Orders, counts as one edit. */
static bool is_last_part(slice_t part, slice_t whole)
{
    return whole.size > part.size && whole.data[whole.size - part.size - 1] == '/' &&
           slice_equals(part, (slice_t){whole.data + whole.size - part.size, part.size});
}

void nearest_offer(nearest_t *self, slice_t candidate)
{
    if (candidate.size == 0 || candidate.size > NEAREST_MAX_SIZE)
        return;
    slice_t typed = {self->typed.data, MIN(self->typed.size, NEAREST_MAX_SIZE)};
    size_t distance =
        is_last_part(typed, candidate) || is_last_part(candidate, typed) ? 1 : count_edits(typed, candidate);
    if (self->best[0] && distance >= self->distance)
        return;
    memcpy(self->best, candidate.data, candidate.size);
    self->best[candidate.size] = '\0';
    self->distance = distance;
}

bool nearest_is_close(const nearest_t *self)
{
    return self->best[0] && self->distance <= 1 + self->typed.size / 4;
}
