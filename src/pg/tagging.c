#include "postgres.h"

#include "pg/tagging.h"

void tagging_init(void)
{
}

void check_no_tagger_uses(const ModelReference *model)
{
}

void warn_if_labels_are_tags(const List *queries)
{
}

bool tagging_has_backlog(void)
{
    return false;
}
