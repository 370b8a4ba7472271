dist_man_MANS += man/zjms-send.1
dist_man_MANS += man/zjms-recv.1
dist_man_MANS += man/zjms-shell.1
dist_man_MANS += man/zjms-dispatcher.1
dist_man_MANS += man/zjms.conf.5
dist_man_MANS += man/zjms-selector.7
dist_man_MANS += man/zjms-admin.1
