/*
 * The hosts that a JMS test runs on. A test says which side each connection belongs to, and gets its destinations
 * here. Usually the sides are one home. With TEST_HOSTS=3 they are three homes on loopback that form a group, and
 * queues belong to the owning side.
 *
 * With TEST_NETWORK=1, which combines with that, every connection goes to its side's client port as the user
 * NETWORK_USER, who may do everything.
 *
 * The homes are made on first use, and a dispatcher is started only once something needs one, so a test of live
 * topics on one host runs without. A child process finds the hosts of its parent.
 */
#ifndef SUPPORT_HOSTS_H
#define SUPPORT_HOSTS_H

#include <zjms.h>

#include "support/home.h"

typedef enum { SENDING_SIDE, OWNING_SIDE, RECEIVING_SIDE, SIDES } side_t;

/* Before anything else here: give every host these settings. */
void hosts_configure(const char *settings);
/* The same, for a test that is about one host and so has one whatever TEST_HOSTS says. */
test_home_t *hosts_configure_one(const char *settings);
/* The same, for three hosts whose dispatchers are linked through relays. They are started. */
void hosts_configure_group(const char *settings);
/* The same as hosts_configure_one, for a test that is about sharing a home, whatever TEST_NETWORK says. */
test_home_t *hosts_configure_home(const char *settings);
bool hosts_are_one(void);

#define NETWORK_USER "tester"
#define NETWORK_PASSWORD "a password for tests"

/* Before anything else here: act as if TEST_NETWORK=1. It skips the test in a build without libsodium. */
void hosts_require_network(void);
bool hosts_use_network(void);
int client_port_of(side_t side);
/* Make the side's factory, and its file, dial this list of addresses from now on. */
void hosts_set_url(side_t side, const char *url);
/* The lines of a settings file, less the url, with which NETWORK_USER logs in. */
const char *network_credentials(void);

test_home_t *home_of(side_t side);
const zjms_factory_t *factory_of(side_t side);
/* The settings file of that factory. */
const char *factory_path_of(side_t side);

/* Does nothing the second time. */
void hosts_start_dispatchers(void);
/* Kill every dispatcher, then start them again. */
void hosts_crash(void);
/* With relays: reset every link between dispatchers and refuse new ones, until they are mended. */
void hosts_cut_links(void);
void hosts_mend_links(void);
/* Wait until every host reaches the others. */
void hosts_await_links(void);
/* Wait until no dispatcher holds a message for another. */
void hosts_settle(void);

/* These last as long as the test. */
const zjms_destination_t *queue_named(const char *name);
const zjms_destination_t *topic_named(const char *name);

/* A number in the owner's `zjms-admin queue list`, such as "depth"; -1 when there is no such queue. */
int64_t queue_figure(const char *queue_name, const char *column);
int64_t subscription_figure(const char *subscription_name, const char *column);
/* Run zjms-admin on one side. It must succeed; this gives its output. */
const char *admin_on(side_t side, const char *arguments);

#endif
