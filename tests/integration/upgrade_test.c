/*
 * What version 1.0.0 stored. Its own tools filled the store in store-format-1, backed it up, and then killed the
 * dispatcher with the last message still in the journal. Those files must never be made again.
 */
#include "support/jms.h"

TEST_EACH(all_that_the_first_release_stored_or_backed_up_is_still_there, 2)
{
    test_home_t *home = test_home_new(NULL);
    const char *fixture = quoted(test_source_path("tests/integration/store-format-1"));
    if (_i == 0)
        output_of("cp -r %s/store home/store && chmod -R u+w home/store", fixture);
    else
        output_of("zjms-admin store restore %s/backup.zjms", fixture);
    test_dispatcher_start(home);

    ck_assert_str_eq(output_of("zjms-recv --browse queue:orders --selector \"qty = 2 AND JMSXGroupID = 'g'\""),
                     "first\n");
    ck_assert_str_eq(output_of("zjms-recv --drain jms/Orders"), "urgent\nfirst\nlow\nin the journal\nlast\n");
    ck_assert_str_eq(output_of("zjms-recv --drain queue:many"), output_of("seq 101 300"));
    ck_assert_str_eq(output_of("zjms-recv --drain 'queue:odd?consumer.prefetchSize=1'"), "odd\n");
    ck_assert_str_eq(output_of("zjms-admin queue list --json | jq -r 'select(.delayed == 1).name'"), "later\n");
    assert_contains(output_of("zjms-admin queue list"), "declared");
    ck_assert_str_eq(output_of("zjms-admin queue requeue poison >&2 && zjms-recv --drain queue:poison"), "bad\n");

    output_of("zjms-send topic:news -H q:int=4 four");
    ck_assert_str_eq(output_of("zjms-recv --drain topic:news --durable reader --selector 'q > 1'"),
                     "two\nthree\nfour\n");
    ck_assert_str_eq(output_of("zjms-recv --drain topic:news --durable own --client-id desk"), "three\nfour\n");

    test_dispatcher_crash(home);
    ck_assert_str_eq(output_of("zjms-recv --browse queue:prepared"), "");
    output_of("zjms-admin xa %s 0:6272616e6368:", _i == 0 ? "commit" : "rollback");
    ck_assert_str_eq(output_of("zjms-recv --drain queue:prepared"), _i == 0 ? "in the branch\n" : "");
    ck_assert_str_eq(output_of("zjms-recv --drain queue:taken"), _i == 0 ? "" : "held\n");
    output_of("zjms-admin store check");
}
