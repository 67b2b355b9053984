#include "net/page.h"

static void drop(struct rs_page_version *version)
{
    for (int encoding = 0; encoding < RS_ENCODINGS; encoding++) {
        rs_out_free(&version->bodies[encoding]);
    }
    *version = (struct rs_page_version){0};
}

/* NULL if it has gone. */
static struct rs_page_version *find(struct rs_page *page, uint64_t number)
{
    for (size_t i = 0; number != 0 && i < RS_PAGE_VERSIONS; i++) {
        if (page->versions[i].number == number) {
            return &page->versions[i];
        }
    }
    return NULL;
}

void rs_page_publish(struct rs_page *page, struct rs_out bodies[RS_ENCODINGS])
{
    pthread_mutex_lock(&page->lock);
    struct rs_page_version *stalest = page->versions;
    for (struct rs_page_version *version = page->versions; version < page->versions + RS_PAGE_VERSIONS; version++) {
        if (version->readers == 0) {
            drop(version);
        }
        stalest = version->last_read < stalest->last_read ? version : stalest;
    }
    drop(stalest);
    stalest->number = ++page->newest;
    memcpy(stalest->bodies, bodies, sizeof stalest->bodies);
    memset(bodies, 0, sizeof stalest->bodies);
    pthread_mutex_unlock(&page->lock);
}

void rs_page_free(struct rs_page *page)
{
    for (size_t i = 0; i < RS_PAGE_VERSIONS; i++) {
        drop(&page->versions[i]);
    }
}

bool rs_page_open(struct rs_page_reader *reader)
{
    struct rs_page *page = reader->page;
    pthread_mutex_lock(&page->lock);
    struct rs_page_version *version = find(page, page->newest);
    if (version != NULL) {
        version->readers++;
        version->last_read = ++page->reads;
        reader->version = version->number;
        reader->length = version->bodies[reader->encoding].length;
    }
    pthread_mutex_unlock(&page->lock);
    return version != NULL;
}

ssize_t rs_page_read(const struct rs_page_reader *reader, size_t offset, char *into, size_t most)
{
    struct rs_page *page = reader->page;
    size_t length = RS_MIN(most, reader->length - offset);
    pthread_mutex_lock(&page->lock);
    struct rs_page_version *version = find(page, reader->version);
    if (version != NULL) {
        version->last_read = ++page->reads;
        memcpy(into, version->bodies[reader->encoding].data + offset, length);
    }
    pthread_mutex_unlock(&page->lock);
    return version != NULL ? (ssize_t)length : -1;
}

void rs_page_close(const struct rs_page_reader *reader)
{
    struct rs_page *page = reader->page;
    pthread_mutex_lock(&page->lock);
    struct rs_page_version *version = find(page, reader->version);
    if (version != NULL && --version->readers == 0 && version->number != page->newest) {
        drop(version);
    }
    pthread_mutex_unlock(&page->lock);
}
