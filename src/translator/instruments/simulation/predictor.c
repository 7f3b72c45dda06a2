#include "translator/instruments/simulation/predictor.h"

#include "base/array.h"
#include "translator/runtime/own_memory.h"

enum {
    MAX_CONFIDENCE = 3
};

static const uint8_t history_lengths[PREDICTOR_TABLES] = {6, 20, 64, HISTORY_BLOCKS - 1};

void predictor_open(struct predictor *predictor, const struct model *model)
{
    predictor->table_size = MAX(model->predictor_entries / PREDICTOR_TABLES, 1);
    predictor->entries =
        reserve(predictor->table_size * PREDICTOR_TABLES * sizeof *predictor->entries);
    for (int table = 0; table < PREDICTOR_TABLES; table++) {
        predictor->factors[table] = 1;
        for (int i = 0; i < history_lengths[table]; i++)
            predictor->factors[table] *= HISTORY_FACTOR;
    }
}

void predictor_close(struct predictor *predictor)
{
    release(predictor->entries,
            predictor->table_size * PREDICTOR_TABLES * sizeof *predictor->entries);
}

static inline struct predictor_entry *entry_in(const struct predictor *predictor, int table,
                                               uint16_t *tag)
{
    uint64_t path = predictor->hashes[predictor->latest] -
                    predictor->hashes[(uint8_t)(predictor->latest - history_lengths[table])] *
                        predictor->factors[table];
    *tag = path >> 16;
    return &predictor->entries[table * predictor->table_size +
                               ((path >> 32) * predictor->table_size >> 32)];
}

/* An entry that has proved useful survives one attempt to replace it. */
static void allocate(struct predictor *predictor, struct branch_habit *habit, int table,
                     uint16_t successor)
{
    for (; table < PREDICTOR_TABLES; table++) {
        uint16_t tag;
        struct predictor_entry *entry = entry_in(predictor, table, &tag);
        if (entry->is_useful) {
            entry->is_useful = false;
            continue;
        }
        *entry = (struct predictor_entry){tag, successor};
        habit->table_count = MAX(habit->table_count, table + 1);
        return;
    }
}

static bool update_habit(struct branch_habit *habit, uint32_t successor)
{
    bool is_usual = habit->usual == successor;
    habit->streak = is_usual ? habit->streak + 1 : 0;
    habit->usual = habit->confidence ? habit->usual : successor;
    habit->confidence =
        is_usual ? MIN(habit->confidence + 1, MAX_CONFIDENCE) : MAX(habit->confidence - 1, 0);
    return is_usual;
}

/* A new entry predicts only once it has been right, so that chance outcomes do little harm. */
bool predictor_update(struct predictor *predictor, struct branch_habit *habit, uint32_t successor)
{
    bool is_usual = update_habit(habit, successor), is_predicted = is_usual;
    int longest = -1;
    for (int table = habit->table_count; table--;) {
        uint16_t tag;
        struct predictor_entry *entry = entry_in(predictor, table, &tag);
        if (entry->tag != tag)
            continue;
        bool is_right = entry->successor == (uint16_t)successor, predicts = entry->confidence;
        longest = longest < 0 && (predicts || is_right) ? table : longest;
        if (!predicts)
            entry->successor = successor;
        entry->confidence =
            is_right ? MIN(entry->confidence + 1, MAX_CONFIDENCE) : MAX(entry->confidence - 1, 0);
        entry->is_useful = is_right && (entry->is_useful || !is_usual);
        if (predicts) {
            is_predicted = is_right;
            break;
        }
    }
    if (!is_predicted)
        allocate(predictor, habit, longest + 1, successor);
    return is_predicted;
}
