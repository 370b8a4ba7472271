/*
 * A forked child that does not exec would hold its parent's links open, and subscribers would never see the parent go.
 * libzmq does not say which descriptors they are, so the child knows them by the names of their peers.
 */
#ifndef LINK_OS_INHERITED_H
#define LINK_OS_INHERITED_H

/* From now on, forked children close the links to this host's subscribers. Needs no mutex. */
void inherited_links_close_in_children(void);

#endif
