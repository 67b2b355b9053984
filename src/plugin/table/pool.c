#include "plugin/table/pool.h"

#include <sys/mman.h>

void *rs_map_table(size_t bytes, bool touch)
{
    /* Not huge pages: finding those can take a virtual machine a tenth of a second. */
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (touch ? MAP_POPULATE : 0);
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (memory == MAP_FAILED) {
        return NULL;
    }
    madvise(memory, bytes, MADV_DONTFORK);
    return memory;
}

bool rs_pool_create(struct rs_pool *pool, size_t slot_bytes, bool touch, struct rs_wakeup *wakeup)
{
    size_t ring_bytes = RS_POOL_SLOTS * sizeof *pool->free_ring;
    char *memory = rs_map_table(RS_POOL_SLOTS * slot_bytes + ring_bytes, touch);
    if (memory == NULL) {
        return false;
    }
    pool->slots = memory;
    pool->slot_bytes = slot_bytes;
    pool->free_ring = (uint32_t *)(memory + RS_POOL_SLOTS * slot_bytes);
    pool->wakeup = wakeup;
    pool->adopted = 0;
    pool->unannounced_limit = 0;
    RS_STORE(pool->next_ticket, 0);
    for (uint32_t slot = 0; slot < RS_POOL_SLOTS; slot++) {
        rs_pool_give_back(pool, slot);
    }
    rs_pool_announce(pool);
    return true;
}
