#include "pg/support/server.h"

#include "pg/provenance/tagged_table.h"

TaggedTable *tagged_table_create(const Tagger *tagger, Relation table)
{
    TaggedTable *tagged = palloc0(sizeof(TaggedTable));
    tagged->context = CurrentMemoryContext;
    tagged->row_tagger = row_tagger_create(tagger, table);
    Oid root = tagged->row_tagger->root;
    tagged->key = row_key_find(root, table);
    tagged->fingerprinter = fingerprinter_create(tagger, root, table, tagged->key);
    tagged->provenance = provenance_locate(tagger->id, root, RelationGetRelid(table));
    const RowKey *key = tagger->links ? linked_key(tagger->links, root, tagger->table) : NULL;
    tagged->linked_key = key;
    if (key)
        tagged->linked_key_hasher =
            column_hasher_create(tagger->id, key->table, key->columns, key->count);
    return tagged;
}

TaggedTable *tagged_table_open(const Tagger *tagger)
{
    Relation table = table_open(tagger->table, NoLock);
    TaggedTable *tagged = tagged_table_create(tagger, table);
    table_close(table, NoLock);
    return tagged;
}
