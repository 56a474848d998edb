#include "model/registry.h"

#include "methods/hia_t5/hia_t5.h"
#include "methods/linear/linear.h"
#include "methods/sgm/sgm.h"
#include "methods/xtransformer/xtransformer.h"

const MlcMethod *const mlc_methods[] = {
    &mlc_linear_method, &mlc_xtransformer_method, &mlc_sgm_method, &mlc_hia_method, NULL,
};

const MlcMethod *mlc_find_method(const char *name)
{
    const MlcMethod *const *method = mlc_methods;
    while (*method && strcmp((*method)->name, name) != 0)
        method++;
    return *method;
}
