#include "translator/instruments/simulation/predictor.h"

#include "base/array.h"
#include "base/random.h"
#include "translator/runtime/own_memory.h"

#define HISTORY_FACTOR 0x9e3779b97f4a7c15

enum {
    MAX_CONFIDENCE = 3
};

static const uint8_t history_lengths[PREDICTOR_TABLES] = {5, 14, 48, HISTORY_LENGTH - 1};

static size_t size_of(const struct predictor *predictor)
{
    return predictor->table_size * PREDICTOR_TABLES * sizeof *predictor->entries;
}

void predictor_open(struct predictor *predictor, const struct model *model)
{
    predictor->table_size = MAX(model->predictor_entries / PREDICTOR_TABLES, 1);
    predictor->entries = reserve(size_of(predictor));
    for (int table = 0; table < PREDICTOR_TABLES; table++) {
        predictor->factors[table] = 1;
        for (int i = 0; i < history_lengths[table]; i++)
            predictor->factors[table] *= HISTORY_FACTOR;
    }
}

void predictor_close(struct predictor *predictor)
{
    release(predictor->entries, size_of(predictor));
}

/* The branch's entry for the present history, and the tag that it should have. */
static inline struct predictor_entry *entry_in(const struct predictor *predictor, int table,
                                               uint64_t name, unsigned *tag)
{
    uint8_t first = predictor->latest - history_lengths[table];
    uint64_t path = predictor->hashes[predictor->latest] + name -
                    predictor->hashes[first] * predictor->factors[table];
    *tag = path >> 18 & 0x3fff;
    return &predictor->entries[table * predictor->table_size +
                               ((path >> 32) * predictor->table_size >> 32)];
}

/* Takes the first entry from that table on that has not proved itself, or else wears them down. */
static void allocate(struct predictor *predictor, struct branch_habit *habit, uint64_t name,
                     int first_table, uint16_t successor)
{
    unsigned tag;
    /* Two branches that want one entry would otherwise take it from each other for ever. */
    first_table += first_table + 1 < PREDICTOR_TABLES && !random_below(&predictor->random_state, 4);
    for (int table = first_table; table < PREDICTOR_TABLES; table++) {
        struct predictor_entry *entry = entry_in(predictor, table, name, &tag);
        if (!entry->confidence) {
            *entry = (struct predictor_entry){successor, tag};
            habit->table_count = MAX(habit->table_count, table + 1);
            return;
        }
    }
    for (int table = first_table; table < PREDICTOR_TABLES; table++)
        entry_in(predictor, table, name, &tag)->confidence--;
}

static uint8_t confidence_after(uint8_t confidence, bool is_right)
{
    static const uint8_t next[2][MAX_CONFIDENCE + 1] = {{0, 0, 1, 2}, {1, 2, 3, 3}};
    return next[is_right][confidence];
}

/* A new entry predicts only once it has been right, so that chance outcomes do little harm. */
bool predictor_update(struct predictor *predictor, struct branch_habit *habit, uint64_t name,
                      uint32_t successor)
{
    bool is_predicted = habit->usual == successor, is_learning = false;
    habit->streak = (habit->streak + 1) & -is_predicted;
    habit->usual = habit->confidence ? habit->usual : successor;
    habit->confidence = confidence_after(habit->confidence, is_predicted);
    int longest = -1;
    for (int table = habit->table_count; table--;) {
        unsigned tag;
        struct predictor_entry *entry = entry_in(predictor, table, name, &tag);
        if (entry->tag != tag)
            continue;
        bool is_right = entry->successor == (uint16_t)successor, predicts = entry->confidence;
        longest = MAX(longest, table);
        entry->confidence = confidence_after(entry->confidence, is_right);
        if (predicts) {
            is_predicted = is_right;
            break;
        }
        entry->successor = successor;
        is_learning |= is_right;
    }
    if (!is_predicted && !is_learning)
        allocate(predictor, habit, name, longest + 1, successor);
    uint64_t hash = predictor->hashes[predictor->latest] + name * (2 * successor + 1);
    predictor->hashes[++predictor->latest] = hash * HISTORY_FACTOR;
    return is_predicted;
}
