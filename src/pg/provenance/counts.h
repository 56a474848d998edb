/*
 * The columns tagged and corrected of mlc_taggers, which are running totals: how often the tagger
 * has given tags to a row that had none of its own, and how often a person has changed those.
 *
 * A transaction adds up its counts in memory, and appends them to mlcseq.tag_counts as it commits.
 * So no row is shared between writers. Now and then a commit also folds the latest rows into its
 * own, passing over those that another is folding, which keeps the rows that the view sums few.
 */
#ifndef MLC_PG_PROVENANCE_COUNTS_H
#define MLC_PG_PROVENANCE_COUNTS_H

typedef struct TagCounts {
    int64 tagged, corrected;
} TagCounts;

/* It is undone with the current subtransaction. */
void counts_add(int64 tagger, TagCounts counts);

#endif
