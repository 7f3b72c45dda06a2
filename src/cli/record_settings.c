#include "cli/record_settings.h"

int record_settings_finish(struct record_settings *settings, char **operands, tly_error *error)
{
    TRY(target_options_finish(&settings->target, operands, error));
    settings->options.events = &settings->events;
    return catalog_parse_events(&settings->catalog, &settings->event_texts, &settings->events,
                                error);
}

void record_settings_free(struct record_settings *settings)
{
    event_list_free(&settings->events);
    array_free(&settings->event_texts);
    catalog_free(&settings->catalog);
    array_free(&settings->target.ids);
    trigger_options_free(&settings->options.triggers);
}
