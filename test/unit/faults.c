#include "faults.h"

#include <jansson.h>
#include <sys/wait.h>
#include <unistd.h>

#include "allocation_sites.h"
#include "counting_heap.h"
#include "harness.h"

#define KNOWN_CALLS (1U << 16)

static struct {
    MlcContext *ctx;
    const void *top_frame;
    MlcStatus fault; /* MLC_OK but in a child */
    int mishandled;
    size_t tried;
    long json_blocks;
    uint64_t known_calls[KNOWN_CALLS]; /* an open hash table, kept from one work to the next */
} sweep;

static bool is_new_call(MlcStatus fault, uintptr_t address)
{
    uint64_t key = mlc_mix(mlc_mix(address) + fault) | 1;
    size_t slot = (key >> 1) % KNOWN_CALLS;
    while (sweep.known_calls[slot] && sweep.known_calls[slot] != key)
        slot = (slot + 1) % KNOWN_CALLS;
    bool is_new = !sweep.known_calls[slot];
    sweep.known_calls[slot] = key;
    return is_new;
}

/* As x86-64 and AArch64 both have it. */
typedef struct Frame {
    const struct Frame *outer;
    uintptr_t return_address;
} Frame;

/* backtrace() would be too slow. A library that keeps no frame pointer ends the walk early. */
__attribute__((no_sanitize("address", "undefined"), noinline)) static bool
has_new_call(MlcStatus fault, const AllocationSite *site)
{
    bool found = is_new_call(fault, (uintptr_t)site);
    for (const Frame *frame = __builtin_frame_address(0);; frame = frame->outer) {
        found |= is_new_call(fault, frame->return_address);
        if (frame->outer <= frame || (const void *)frame->outer >= sweep.top_frame)
            return found;
    }
}

/* True in the child. */
static bool takes_fault(MlcStatus fault, const AllocationSite *site)
{
    if (sweep.fault != MLC_OK || !has_new_call(fault, site))
        return false;
    pid_t child = fork();
    if (child == 0) {
        sweep.fault = fault;
        /* Or else a failed assertion would go on to the next test. */
        setenv("CMOCKA_TEST_ABORT", "1", true); /* NOLINT(concurrency-mt-unsafe) */
        return true;
    }
    int status = 0;
    assert_true(child > 0 && waitpid(child, &status, 0) == child);
    sweep.tried++;
    if (status != 0) {
        sweep.mishandled++;
        if (site)
            print_error("\nthat followed a refusal at %s:%d\n", site->file, site->line);
        else
            print_error("\nthat followed an interrupt\n");
    }
    return false;
}

static bool decide_allocation(AllocationSite *site, MlcContext *ctx)
{
    if (ctx != sweep.ctx)
        return true;
    site->was_refused = true;
    return !takes_fault(MLC_OUT_OF_MEMORY, site) ||
           MLC_FAIL(ctx, MLC_OUT_OF_MEMORY, NULL, "out of memory");
}

static bool decide_interrupt(void *context)
{
    return takes_fault(MLC_CANCELLED, NULL);
}

/* Jansson does not use the run's allocator, and a child has no time for the leak checker. */
static void *allocate_json(size_t bytes)
{
    sweep.json_blocks++;
    return malloc(bytes);
}

static void free_json(void *block)
{
    sweep.json_blocks--;
    free(block);
}

void try_every_fault(Work work, const void *context)
{
    Heap heap = {0};
    MlcContext ctx;
    mlc_context_init(&ctx, &(MlcHost){heap_allocator(&heap), .thread_limit = 1,
                                      .interrupted = decide_interrupt});
    MlcArena arena = {.ctx = &ctx};
    sweep.ctx = &ctx;
    sweep.top_frame = __builtin_frame_address(0);
    sweep.mishandled = 0;

    allow_allocation = decide_allocation;
    json_set_alloc_funcs(allocate_json, free_json);
    bool succeeded = work(&arena, context);
    json_set_alloc_funcs(malloc, free);
    allow_allocation = NULL;

    mlc_arena_release(&arena);
    assert_that(ctx.error.status == sweep.fault && succeeded == (sweep.fault == MLC_OK),
                "returned %d with the error \"%s\"", succeeded, ctx.error.message);
    assert_true(heap.bytes == 0 && ctx.memory_used == 0 && sweep.json_blocks == 0);
    if (sweep.fault != MLC_OK)
        _exit(0);
    assert_int_equal(sweep.mishandled, 0);
}

size_t faults_tried(void)
{
    return sweep.tried;
}
