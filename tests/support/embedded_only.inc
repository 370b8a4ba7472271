/* They look at the embedded store's files, or make its disk fail. */
"admin_test:check_finds_damage_and_salvage_keeps_the_rest",
"disk_test:*",
"dispatcher_test:a_stop_does_not_wait_for_ever_on_a_failing_disk",
"login_test:users_and_the_server_key_outlast_a_crash_and_only_the_store_has_a_hash",
"membership_test:a_clone_is_refused_and_its_original_keeps_its_place",
"membership_test:a_restored_store_is_refused_by_name_until_it_is_reidentified",
"slow_sync_test:*",
"stale_delivery_log_test:a_store_that_ran_in_another_home_and_came_back_hides_nothing",
"stale_delivery_log_test:an_earlier_copy_of_the_store_keeps_exact_totals",
"store_damage_test:*",
"store_faults_test:*",
"store_health_test:*",
"store_records_test:*",
"store_test:a_store_keeps_its_host_id_and_has_one_writer",
"store_test:a_store_works_at_the_end_of_a_long_path",
"store_test:its_files_follow_the_access_of_the_home",
"upgrade_test:*",
/* In a database, the host's name is its key. */
"dispatcher_test:the_label_is_kept_from_one_start_to_the_next",
"reload_test:a_setting_that_needs_a_restart_is_named_until_it_gets_one",
/* A lease must be renewed. */
"dispatcher_test:an_idle_dispatcher_never_wakes",
/* Their network namespaces cannot reach the server. */
"host_name_test:*",
"membership_test:hosts_with_beacons_find_each_other_and_no_other_group",
/* They have servers of their own. */
"database_test:*",
"failover_test:*",
