#include "model/row.h"

#include "labels/junction.h"
#include "text/object.h"

uint64_t mlc_row_key(const MlcRow *row)
{
    const MlcInput *input = &row->input;
    MlcText title = input->title_count > 0 ? input->titles[0] : (MlcText){0};
    return mlc_junction_key(title, input->body, row->split);
}

bool mlc_visit_labels(MlcLabelReader *reader, const MlcRow *row, MlcLabelVisitor visit,
                      void *context)
{
    MlcGivenLabels given = {row->labels, row->label_count, row->label_form,
                            mlc_quotable(row->input.body), row->null_labels};
    return mlc_read_labels(reader, given, visit, context);
}
