/* What the files of the group share. Like CZMQ's containers, they abort when memory runs out. */
#ifndef DISPATCHER_MESH_STATE_H
#define DISPATCHER_MESH_STATE_H

#include <czmq.h>

#include "base/list.h"
#include "directory/lineage.h"
#include "dispatcher/parts.h"
#include "link/os/resolver.h"

enum { ADDRESS_SIZE = NAME_MAX_SIZE + 1, PROBLEM_SIZE = 512 };

typedef struct host_link host_link_t;

/* Why a host or an address cannot be reached. */
typedef struct {
    char text[PROBLEM_SIZE]; /* empty when all is well */
    int64_t next_log_ms;
    bool is_logged;
} problem_t;

/* Another host. */
typedef struct {
    list_t link;
    uid128_t id;
    char label[NAME_MAX_SIZE + 1];
    char address[ADDRESS_SIZE];
    bool is_member;
    bool is_leaving;
    bool is_gone;
    bool refuses_us;
    host_link_t *chosen;
    uint64_t last_choice; /* the highest number of a CLUSTER_CHOOSE in its present life */
    life_t seen;
    life_t stored_seen;
    problem_t problem;
} fellow_t;

/* An address to dial: from the settings, a member's entry or a beacon. */
typedef struct {
    list_t link;
    char address[ADDRESS_SIZE];
    bool is_listed;
    int64_t hinted_until_ms;
    bool is_own;
    bool was_tried;
    fellow_t *fellow; /* who was there last, or is said to be */
    resolver_t resolver;
    host_link_t *dial;
    int64_t next_dial_ms;
    int64_t pause_ms;
    problem_t problem; /* while there is no fellow */
} contact_t;

typedef enum { LINK_NEW, LINK_GREETED, LINK_CHOSEN, LINK_REFUSING, LINK_ENDED } link_state_t;

struct host_link {
    list_t link;
    link_state_t state;
    int64_t state_ms;   /* when it began */
    router_t *router;   /* its own, if this host dialled */
    contact_t *contact; /* likewise */
    peer_t *peer;       /* NULL once the connection has gone */
    fellow_t *fellow;
    life_t life;
    client_t *client;
    int64_t heard_ms;
    uint64_t told_writes;
};

struct mesh {
    dispatcher_t *dispatcher;
    curve_key_t key;
    zap_t *zap;
    router_t *listener;
    int epoll_fd;
    bool may_have_events;
    bool is_paused;
    bool has_news;

    /* Hosts are greeted only once this life is on disk, so that a crash cannot make the next look like a clone. */
    lineage_t lineage;
    uint64_t lineage_write_batch;
    bool is_open;
    bool is_stopped;

    list_t fellows;
    list_t contacts;
    list_t links;
    uint64_t links_made;
    int64_t ping_ms;
    int64_t tend_ms;    /* when links and contacts next need a look */
    problem_t stranger; /* with a host that dialled in and is nobody known */

    bool is_leaving;
    bool is_gone;
    int64_t vacancy_check_ms;
    unsigned vacant_checks;

    zactor_t *beacon;
};

/* mesh.c */
fellow_t *fellow_open(mesh_t *mesh, uid128_t id);
/* Note and, without flooding, log what is wrong with `subject`. */
void problem_set(mesh_t *mesh, problem_t *problem, const char *subject, const char *text);
void fellow_note_problem(mesh_t *mesh, fellow_t *self, const char *cause);
zjms_err_t mesh_watch(mesh_t *self, int fd, void *router);
zjms_err_t mesh_open_router(mesh_t *self, const char *endpoint, bool dials, router_t **router_p);
void mesh_close_router(mesh_t *self, router_t **router_p);
/* Have mesh_read look at the links and contacts by then. */
void mesh_tend_by(mesh_t *self, int64_t deadline_ms);

/* host_link.c */
router_handler_t link_handler(mesh_t *mesh);
/* `endpoint` is the contact's address, as numbers. */
void link_dial(mesh_t *mesh, contact_t *contact, const char *endpoint);
/* A NULL cause is no problem, as when another link serves. */
void link_end(mesh_t *mesh, host_link_t *self, const char *cause);
void link_ping(mesh_t *mesh, host_link_t *self);
/* End it if it is overdue, and free it if it has ended. */
void link_tend(mesh_t *mesh, host_link_t *self);
void link_free(mesh_t *mesh, host_link_t *self);

/* contact.c */
contact_t *contact_open(mesh_t *mesh, slice_t address);
void contact_free(contact_t *self);
void contact_dial_ended(mesh_t *mesh, contact_t *self, bool had_served);
void contacts_tend(mesh_t *mesh);

/* beacon.c */
zjms_err_t beacon_check(const settings_t *settings);
zjms_err_t beacon_open(mesh_t *mesh);
void beacon_publish(mesh_t *mesh);
void beacon_read(mesh_t *mesh);

#endif
