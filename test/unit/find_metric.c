#include "find_metric.h"

double metric(const MlcMetrics *metrics, const char *name)
{
    for (size_t i = 0; i < metrics->count; i++) {
        if (strcmp(metrics->items[i].name, name) == 0)
            return metrics->items[i].value;
    }
    fail_at(__FILE__, __LINE__, "there is no metric %s", name);
}
