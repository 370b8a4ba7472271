/* The key table against a plain array, under seeded changes. */
#include "base/containers/key_table.h"
#include "unit/seeded.h"

enum { ITEMS = 300, ROUNDS = 60 };

typedef struct {
    slice_t key;
    char text[24];
    bool is_in;
    bool has_stayed; /* it has been in the table since the walk began */
    int visits;
} item_t;

static void toggle(key_table_t *table, item_t *item)
{
    assert_quietly(key_table_lookup(table, item->key) == (item->is_in ? item : NULL), "%s is misplaced", item->text);
    if (item->is_in)
        key_table_remove(table, item);
    else
        assert_quietly(key_table_add(table, item, key_table_hash(table, item->key)), "no memory");
    item->is_in = !item->is_in;
    item->has_stayed = false;
}

static bool visit_one(void *user, void *item)
{
    (void)user;
    ((item_t *)item)->visits++;
    return false;
}

TEST_EACH(a_walk_visits_each_item_that_stays_once_however_the_table_changes, SEEDS)
{
    seed_with(_i);
    static item_t items[ITEMS];
    for (int round = 0; round < ROUNDS; round++) {
        key_table_t table = {.seed = any_bits()};
        for (int i = 0; i < ITEMS; i++) {
            items[i] = (item_t){0};
            snprintf(items[i].text, sizeof items[i].text, "%0*d", 1 + i % 20, i);
            items[i].key = slice_of(items[i].text);
        }
        for (size_t changes = below(ITEMS); changes > 0; changes--)
            toggle(&table, &items[below(ITEMS)]);
        for (int i = 0; i < ITEMS; i++)
            items[i].has_stayed = items[i].is_in;

        for (uint64_t cursor = 0; key_table_walk(&table, &cursor, visit_one, NULL);)
            for (size_t changes = below(8); changes > 0; changes--)
                toggle(&table, &items[below(ITEMS)]);

        for (int i = 0; i < ITEMS; i++)
            assert_quietly(items[i].has_stayed ? items[i].visits == 1 : items[i].visits <= 1, "%s had %d visits",
                           items[i].text, items[i].visits);
        key_table_clear(&table, NULL);
    }
}
