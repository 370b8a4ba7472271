/* The mesh's private state. Like CZMQ's containers, the mesh aborts when memory runs out. */
#ifndef DISPATCHER_MESH_MESH_STATE_H
#define DISPATCHER_MESH_MESH_STATE_H

#include <czmq.h>

#include "base/list.h"
#include "base/name.h"
#include "directory/incarnation.h"
#include "dispatcher/mesh/mesh.h"
#include "dispatcher/net/router.h"
#include "link/os/resolver.h"

/* The keys of the mesh's records in the store. */
#define KEY_INCARNATION_HISTORY "#lives"
#define KEY_SEEN "#seen:" /* followed by a host's id; holds the last incarnation seen of that host */

enum { ADDRESS_SIZE = NAME_MAX_SIZE + 1, PROBLEM_SIZE = 512 };

typedef struct host_link host_link_t;

/* Why a host or an address cannot be reached. */
typedef struct {
    char text[PROBLEM_SIZE]; /* empty when all is well */
    int64_t next_log_ms;
    bool is_logged;
} problem_t;

typedef struct {
    bool is_known; /* never, for a host with the embedded store */
    bool has_synchronous_database;
    char names[1024];
} standbys_t;

/* Another host of the cluster. */
typedef struct {
    list_t link;
    uid128_t id;
    char label[NAME_MAX_SIZE + 1];
    char address[ADDRESS_SIZE];
    bool is_in_directory;
    bool is_leaving;
    bool is_gone;
    bool refuses_us;
    host_link_t *active_link;
    uint64_t last_choice; /* the highest CLUSTER_CHOOSE number of its incarnation */
    incarnation_t seen;
    incarnation_t stored_seen;
    problem_t problem;

    /* These are known once it has been linked during this incarnation. */
    int64_t heard_ms; /* 0 until then */
    char version[64];
    standbys_t standbys;
    buffer_t destination_settings; /* as in CLUSTER_DESCRIBE */
    buffer_t differences;          /* packed rows of config.diff */
    uint32_t difference_count;
} mesh_member_t;

/* An address to dial, learned from the `peers` setting, a member's directory entry or a beacon. */
typedef struct {
    list_t link;
    char endpoint[ADDRESS_SIZE];
    bool is_listed;
    int64_t hinted_until_ms;
    bool is_own;
    bool was_tried;
    mesh_member_t *member; /* the host that last answered there, or advertises it */
    resolver_t resolver;
    host_link_t *dial;
    int64_t next_dial_ms;
    int64_t pause_ms;
    problem_t problem; /* used while `member` is NULL */
} dial_address_t;

typedef enum { LINK_NEW, LINK_GREETED, LINK_CHOSEN, LINK_REFUSING, LINK_ENDED } link_state_t;

struct host_link {
    list_t link;
    link_state_t state;
    int64_t state_ms;             /* when it entered that state */
    router_t *router;             /* NULL unless this host dialled */
    dial_address_t *dial_address; /* NULL unless this host dialled */
    peer_t *peer;                 /* NULL once the connection has gone */
    mesh_member_t *member;
    incarnation_t incarnation;
    uint64_t lease_id;
    void *client; /* what the link_up handler returned */
    int64_t heard_ms;
    uint64_t told_writes;
};

struct mesh {
    const settings_t *settings;
    buffer_t destination_settings; /* the current ones, as in CLUSTER_DESCRIBE */
    int wake_fd;
    mesh_handler_t handler;
    mesh_identity_t identity;
    standbys_t standbys;
    int64_t now_ms;
    curve_key_t key;
    zap_t *zap;
    router_t *listener;
    int epoll_fd;
    bool may_have_events;
    bool is_paused;
    bool has_input;

    /*
     * No host is greeted until this incarnation is on disk. Otherwise, after a crash, the next would look like a clone.
     */
    incarnation_history_t history;
    uint64_t history_write_batch;
    bool is_open;
    bool is_stopped;

    list_t members;
    list_t dial_addresses;
    list_t links;
    uint64_t links_made;
    int64_t ping_ms;
    int64_t tick_ms;                /* when links and dial addresses are next checked */
    problem_t unknown_host_problem; /* for hosts that dial in and are not known */

    bool is_leaving;
    bool is_gone;
    int64_t drain_check_ms;
    unsigned drained_checks;

    zactor_t *beacon;
};

/* mesh.c */
mesh_member_t *mesh_member_open(mesh_t *mesh, uid128_t id);
/* Record why `subject` cannot be reached, and log it at a limited rate. */
void problem_set(mesh_t *mesh, problem_t *problem, const char *subject, const char *text);
void mesh_member_note_problem(mesh_t *mesh, mesh_member_t *self, const char *cause);
zjms_err_t mesh_watch(mesh_t *self, int fd, void *router);
zjms_err_t mesh_open_router(mesh_t *self, const char *endpoint, bool dials, router_t **router_p);
void mesh_close_router(mesh_t *self, router_t **router_p);
/* Have mesh_read check the links and dial addresses no later than `deadline_ms`. */
void mesh_tick_by(mesh_t *self, int64_t deadline_ms);

/* host_link.c */
router_handler_t link_handler(mesh_t *mesh);
/* `endpoint` is the dial address in numeric form. */
void link_dial(mesh_t *mesh, dial_address_t *dial_address, const char *endpoint);
/* `cause` is NULL when there is no problem to report, as when another link replaces this one. */
void link_end(mesh_t *mesh, host_link_t *self, const char *cause);
void link_ping(mesh_t *mesh, host_link_t *self);
/* End the link if it has timed out, and free it if it has ended. */
void link_tick(mesh_t *mesh, host_link_t *self);
void link_free(mesh_t *mesh, host_link_t *self);

/* standbys.c */
void standbys_send(const mesh_t *mesh, host_link_t *link);
void standbys_take(mesh_t *mesh, mesh_member_t *member, scan_t *fields);
/* Whether a standby of this host, or of one that is linked, has that address. */
bool standbys_wait_at(const mesh_t *mesh, const char *endpoint);

/* description.c */
void description_send(const mesh_t *mesh, host_link_t *link);
void description_take(const mesh_t *mesh, mesh_member_t *member, scan_t *fields);

/* dial_address.c */
dial_address_t *dial_address_open(mesh_t *mesh, slice_t address);
void dial_address_free(dial_address_t *self);
void dial_address_dial_ended(mesh_t *mesh, dial_address_t *self, bool had_served);
void dial_addresses_tick(mesh_t *mesh);

/* beacon.c */
zjms_err_t beacon_open(mesh_t *mesh);
void beacon_publish(mesh_t *mesh);
void beacon_read(mesh_t *mesh);

#endif
