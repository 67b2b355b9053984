/*
 * A page that is replaced while clients read it. They share one copy of each version, and only a few versions are kept,
 * so clients that stall cost no memory of their own. Any thread may call these.
 */
#pragma once

#include "base/out.h"

#include <pthread.h>
#include <sys/types.h>

#define RS_PAGE_VERSIONS 3

enum rs_encoding {
    RS_ENCODING_PLAIN,
    RS_ENCODING_GZIP,
    RS_ENCODINGS
};

struct rs_page_version {
    uint64_t number; /* from 1; 0 if the place is free */
    struct rs_out bodies[RS_ENCODINGS];
    size_t readers;
    uint64_t last_read; /* the page's count of reads at that time */
};

/* Zeroed but for its lock, it has no version yet. */
struct rs_page {
    pthread_mutex_t lock;
    struct rs_page_version versions[RS_PAGE_VERSIONS];
    uint64_t newest;
    uint64_t reads;
};

struct rs_page_reader {
    struct rs_page *page;
    enum rs_encoding encoding;
    uint64_t version; /* these two are set by rs_page_open() */
    size_t length;
};

/* Takes the bodies and leaves them empty. If all versions have readers, the one that was read longest ago goes. */
void rs_page_publish(struct rs_page *page, struct rs_out bodies[RS_ENCODINGS]);
void rs_page_free(struct rs_page *page);

/* Begins on the newest version. False if there is none. */
bool rs_page_open(struct rs_page_reader *reader);
/* Gives how many bytes it copied, or -1 if the reader's version has gone. */
ssize_t rs_page_read(const struct rs_page_reader *reader, size_t offset, char *into, size_t most);
void rs_page_close(const struct rs_page_reader *reader);
