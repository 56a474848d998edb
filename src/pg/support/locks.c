#include "pg/support/server.h"

#include "common/hashfn.h"
#include "storage/latch.h"
#include "utils/inval.h"
#include "utils/wait_event.h"

#include "pg/support/locks.h"

void lock_until_transaction_ends(LockKind kind, const char *name, LOCKMODE mode)
{
    uint64 key = name ? hash_bytes_extended((const unsigned char *)name, (int)strlen(name), 0) : 0;
    LOCKTAG tag = lock_tag(MyDatabaseId, kind, key);
    (void)LockAcquire(&tag, mode, false, false);
    AcceptInvalidationMessages();
}

void nap(long milliseconds)
{
    (void)WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, milliseconds,
                    PG_WAIT_EXTENSION);
    ResetLatch(MyLatch);
    CHECK_FOR_INTERRUPTS();
}
