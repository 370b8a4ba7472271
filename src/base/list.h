/* An intrusive circular list. The links are embedded in the members, so adding and removing cannot fail. */
#ifndef BASE_LIST_H
#define BASE_LIST_H

#include <stdbool.h>
#include <stddef.h>

/* Both a list's head and a member's link. A zeroed link is in no list; a head needs list_init. */
typedef struct list {
    struct list *next;
    struct list *previous;
} list_t;

#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define LIST_FRONT(head, type, member) ((type *)list_member(head, (head)->next, offsetof(type, member)))
#define LIST_BACK(head, type, member) ((type *)list_member(head, (head)->previous, offsetof(type, member)))

/* The body may remove `item`, but no other member. */
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments form a declaration
#define LIST_EACH(type, item, head, member)                                                                  \
    for (type *item = LIST_FRONT(head, type, member), *item##_next = NULL;                                   \
         item && (item##_next = (type *)list_member(head, item->member.next, offsetof(type, member)), true); \
         item = item##_next)
// NOLINTEND(bugprone-macro-parentheses)

static inline void *list_member(const list_t *head, list_t *link, size_t offset)
{
    return link == head ? NULL : (char *)link - offset;
}

static inline void list_init(list_t *head)
{
    head->next = head->previous = head;
}

static inline bool list_is_empty(const list_t *head)
{
    return head->next == head;
}

static inline bool list_is_linked(const list_t *link)
{
    return link->next != NULL;
}

/* Does nothing to a link that is in no list. */
static inline void list_remove(list_t *link)
{
    if (!link->next)
        return;
    link->previous->next = link->next;
    link->next->previous = link->previous;
    link->next = link->previous = NULL;
}

/* Put `link` last, taking it out of any list that it is in. Given a member for `head`, put it before that member. */
static inline void list_append(list_t *head, list_t *link)
{
    list_remove(link);
    link->previous = head->previous;
    link->next = head;
    head->previous->next = link;
    head->previous = link;
}

#endif
