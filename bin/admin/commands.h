/* The commands of zjms-admin. Each reads its operands and options from `admin`; their number is checked. */
#ifndef ADMIN_COMMANDS_H
#define ADMIN_COMMANDS_H

#include "admin/admin.h"

typedef zjms_err_t command_fn(admin_t *admin);

/* requests.c */
command_fn show_status, list_queues, list_subscriptions, list_peers, list_branches, list_topics, list_subscribers;
command_fn change_queue, move_messages, set_queue_owner, change_topic, change_by_name, list_consumers;
command_fn list_values, clear_values;
command_fn retire_peer, reidentify_host, complete_branch;

/* names.c */
command_fn bind_name, unbind_name, look_up_name, list_names, create_factory, list_factories;

/* config.c */
command_fn show_config, reload_config, compare_config;

/* users.c */
command_fn list_users, set_user_password, change_user;

/* store.c */
command_fn check_store, back_up_store, restore_store, salvage_store;

/* One file each. */
command_fn explain_why, generate_key, print_metrics, run_top, start_console;

#endif
