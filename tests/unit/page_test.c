#include "net/page.h"
#include "unit.h"

static struct rs_page_reader publish_and_open(struct rs_page *page, char content)
{
    struct rs_out bodies[RS_ENCODINGS] = {0};
    rs_put_char(&bodies[RS_ENCODING_PLAIN], content);
    rs_page_publish(page, bodies);
    struct rs_page_reader reader = {page, RS_ENCODING_PLAIN};
    assert_true(rs_page_open(&reader));
    return reader;
}

/* 0 if its version has gone. */
static char read_one(const struct rs_page_reader *reader)
{
    char content = 0;
    rs_page_read(reader, 0, &content, 1);
    return content;
}

UNIT_TEST(a_reader_keeps_its_version_unless_it_stalls_while_others_need_the_room)
{
    struct rs_page page = {PTHREAD_MUTEX_INITIALIZER};
    assert_false(rs_page_open(&(struct rs_page_reader){&page}));
    struct rs_page_reader steady = publish_and_open(&page, 'a');
    struct rs_page_reader stalled = publish_and_open(&page, 'b');
    for (int i = 0; i < RS_PAGE_VERSIONS; i++) {
        assert_int_equal(read_one(&steady), 'a');
        publish_and_open(&page, 'c');
    }
    assert_int_equal(read_one(&steady), 'a');
    assert_int_equal(read_one(&stalled), 0);
    rs_page_close(&stalled);
    rs_page_close(&steady);
    rs_page_free(&page);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reader_keeps_its_version_unless_it_stalls_while_others_need_the_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
