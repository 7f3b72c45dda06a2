#include "translator/instruments/simulation/predictor.h"

#include "base/random.h"

void predictor_open(struct predictor *predictor, const struct model *model)
{
    predictor->index_mask = model->predictor_entries - 1;
    predictor->long_factor = 1;
    for (int i = 0; i < LONG_HISTORY; i++)
        predictor->long_factor *= HISTORY_FACTOR;
}

/* A branch's entries for the present history. The first is its own, which has no history. */
struct prediction {
    uint32_t *entries[1 + PREDICTOR_HISTORIES];
    uint32_t wanted[1 + PREDICTOR_HISTORIES]; /* each one's tag, and the true successor */
};

static uint32_t less_confident(uint32_t entry)
{
    return (entry & ~ENTRY_CONFIDENCE) | (entry & ENTRY_CONFIDENCE) >> 1;
}

/* Takes the first entry from that history on that has not proved itself, or else wears them down.
 */
static void allocate(struct predictor *predictor, const struct prediction *prediction, int first)
{
    /* Two branches that want one entry would otherwise take it from each other for ever. */
    first += first < PREDICTOR_HISTORIES && !random_below(&predictor->random_state, 4);
    for (int i = first; i <= PREDICTOR_HISTORIES; i++)
        if (!(*prediction->entries[i] & ENTRY_CONFIDENCE)) {
            *prediction->entries[i] = prediction->wanted[i];
            return;
        }
    for (int i = first; i <= PREDICTOR_HISTORIES; i++)
        *prediction->entries[i] = less_confident(*prediction->entries[i]);
}

/* A new entry predicts only once it has been right, so that chance outcomes do little harm. */
bool predictor_learn(struct predictor *predictor, uint32_t *own_entry, uint32_t successor,
                     uint64_t short_hash, uint64_t middle_hash, uint64_t long_hash)
{
    const struct prediction *prediction = &(struct prediction){
        {own_entry, predictor_entry(predictor, short_hash), predictor_entry(predictor, middle_hash),
         predictor_entry(predictor, long_hash)},
        {successor, predictor_tag(short_hash) | successor, predictor_tag(middle_hash) | successor,
         predictor_tag(long_hash) | successor}};
    int longest = 0;
    bool is_learning = false, is_predicted = false;
    for (int i = PREDICTOR_HISTORIES; i >= 0; i--) {
        uint32_t *entry = prediction->entries[i], error = *entry ^ prediction->wanted[i];
        if (error >= ENTRY_TAG_UNIT)
            continue;
        longest = longest ?: i;
        bool is_right = error <= ENTRY_CONFIDENCE, predicts = error & ENTRY_CONFIDENCE;
        *entry = is_right   ? more_confident(*entry)
                 : predicts ? less_confident(*entry)
                            : prediction->wanted[i];
        if (predicts || !i) {
            is_predicted = is_right;
            break;
        }
        is_learning |= is_right;
    }
    if (!is_predicted && !is_learning)
        allocate(predictor, prediction, longest + 1);
    return is_predicted;
}
