"""A live topic's gap that no message follows."""

import select
from queue import SimpleQueue

import pytest
from support import PATIENCE, TOPIC, bodies, program

import zjms


@pytest.mark.parametrize("listens", [False, True])
def test_a_publisher_that_dies_is_reported_though_no_message_follows(zjms_dispatcher, tmp_path, listens):
    errors = SimpleQueue()
    with zjms.connect(on_error=errors.put) as jms, jms.consumer(TOPIC) as consumer:
        with program(tmp_path, "jms = zjms.connect(); jms.send(TOPIC, 'a'); input()"):
            assert bodies(consumer, 1) == ["a"]
            assert not consumer.missed_unknown
        if listens:
            consumer.listen(errors.put)
        else:
            assert select.select([consumer], [], [], PATIENCE)[0]
            assert consumer.receive(0) is None
            assert not select.select([consumer], [], [], 0)[0]
        assert isinstance(errors.get(timeout=PATIENCE), zjms.GapError)
        assert consumer.missed_unknown
