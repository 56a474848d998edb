#include "allocation_sites.h"

bool (*allow_allocation)(AllocationSite *site, MlcContext *ctx);
