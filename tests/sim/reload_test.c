/* New settings that arrive between a grant of credit and the send that spends it. */
#include "sim/script.h"
#include "support/test.h"

TEST(credit_from_before_a_reload_is_honoured_but_not_renewed)
{
    script_t *script = script_new(1);
    char bodies[SMALL_SIZE + 1] = "";
    memset(bodies, 'a', SMALL_SIZE);
    peer_t *running = script_connect(script, 0, 0, NULL);
    assert_ok(script_ask(script, running, VERB_CREDIT, "'queue:q' 1 0"));

    node_reload(&script->world->nodes[0]);

    assert_ok(script_send(script, running, "queue:q", bodies));
    assert_err(script_ask(script, running, VERB_CREDIT, "'queue:q' 1 0"), ZJMS_EFULL);
    assert_err(script_send(script, script_connect(script, 1, 0, NULL), "queue:q", "b"), ZJMS_EFULL);

    node_reload(&script->world->nodes[0]);

    assert_ok(script_ask(script, running, VERB_CREDIT, "'queue:q' 1 0"));
    script_destroy(script);
}
