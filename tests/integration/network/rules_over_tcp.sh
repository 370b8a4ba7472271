#!/bin/bash
# Runs the rules of JMS again, with every connection made over the network.
TEST_NETWORK=1 TEST_FILES='*/rules/*' exec tests/integration/integration
