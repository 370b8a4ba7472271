/*
 * Writes the members' frames to their links. Each link encrypts a copy of its own, so frames go in pieces, and only as
 * fast as the link's socket takes them. The memory for that does not depend on the size of the messages.
 */
#include "dispatcher/relay/state.h"

#include "base/numbers.h"
#include "link/io/socket.h"

enum {
    /* What all links together may have queued, within the limits for each. */
    ALL_QUEUED = 32 << 20,
    LEAST_QUEUED = 8 << 10,
    MOST_QUEUED = 1 << 20,
    /* After this much, the dispatcher's other work gets its turn. Each link counts as some bytes more. */
    TURN_SIZE = 2 << 20,
    LINK_SIZE = 2048,
    LONGEST_PAUSE_MS = 32,
};

static bool has_credit(const relay_member_t *member)
{
    return member->sent - member->released < RELAY_WINDOW;
}

static bool can_send(const relay_member_t *member)
{
    if (zmq_msg_size(&member->current) > 0)
        return true;
    /* A gap after the last message needs no credit. It is sent at once, since nothing more may ever be published. */
    return member->next ? has_credit(member)
                        : !member->feed->first_new &&
                              (member->position < member->feed->position || member->first_unknown != NO_POSITION);
}

void output_wake(relay_member_t *member)
{
    relay_link_t *link = member->link;
    if (!list_is_linked(&member->in_ready) && can_send(member))
        list_append(&link->ready_members, &member->in_ready);
    if (!list_is_linked(&link->in_output) && !list_is_empty(&link->ready_members))
        list_append(&link->relay->ready_links, &link->in_output);
}

static void take_next(relay_member_t *member, relay_piece_t *piece)
{
    replay_frame_t *frame = member->next;
    uint64_t position = frame ? frame->position : member->feed->position;
    piece->missed = position - member->position;
    piece->is_unknown = member->first_unknown <= position;
    if (member->last_unknown <= position)
        member->last_unknown = NO_POSITION;
    if (piece->is_unknown)
        member->first_unknown = member->last_unknown;
    member->position = position;
    if (!frame)
        return;
    zmq_msg_copy(&member->current, &frame->frame);
    member->current_sent = 0;
    member->position += frame->count;
    member->sent += replay_frame_cost(frame);
    member->next = list_member(&member->feed->frames, frame->link.next, offsetof(replay_frame_t, link));
}

/* Returns how much it wrote. */
static size_t write_piece(relay_member_t *member, size_t room)
{
    relay_piece_t piece = {.consumer = member->number};
    if (zmq_msg_size(&member->current) == 0)
        take_next(member, &piece);
    slice_t frame = frame_bytes(&member->current);
    piece.frame_size = frame.size;
    piece.bytes = slice_after(frame, frame.size > 0 ? member->current_sent : 0);
    piece.bytes.size = MIN(piece.bytes.size, MIN(MAX(room, LEAST_QUEUED / 2), 2 * (size_t)BATCH_TARGET_SIZE));
    buffer_t *out = peer_send_buffer(member->link->peer);
    size_t size_before = out->size;
    relay_piece_pack(out, &piece);
    if ((member->current_sent += piece.bytes.size) == frame.size) {
        zmq_msg_close(&member->current);
        zmq_msg_init(&member->current);
    }
    feed_note_progress(member);
    return out->size - size_before;
}

static size_t room_of(const relay_link_t *link)
{
    /* All the links may be one user's. */
    uint64_t all = MIN(relay_settings(link->relay)->user_max_memory / 4, ALL_QUEUED);
    uint64_t limit = MIN(MAX(all / MAX(link->relay->subscribing_count, 1), LEAST_QUEUED), MOST_QUEUED);
    uint64_t unsent = peer_unsent_size(link->peer);
    return unsent > limit / 2 ? 0 : limit - unsent;
}

size_t output_write_link(relay_link_t *link)
{
    relay_t *relay = link->relay;
    size_t room = room_of(link), written = 0;
    for (relay_member_t *member;
         written < room && (member = LIST_FRONT(&link->ready_members, relay_member_t, in_ready));) {
        if (can_send(member))
            written += write_piece(member, room - written);
        list_remove(&member->in_ready);
        if (can_send(member))
            list_append(&link->ready_members, &member->in_ready);
    }
    list_remove(&link->in_output);
    if (list_is_empty(&link->ready_members))
        return written;
    /* Nothing announces that a socket has taken its bytes, so the link is polled: at once, then less and less often. */
    link->retry_pause_ms = written > 0 ? 0 : MIN(MAX(2 * link->retry_pause_ms, 1), LONGEST_PAUSE_MS);
    link->retry_ms = relay->now_ms + link->retry_pause_ms;
    relay->retry_ms = MIN(relay->retry_ms, link->retry_ms);
    list_append(&relay->backed_up_links, &link->in_output);
    return written;
}

static void retry_links(relay_t *relay)
{
    relay->retry_ms = NEVER;
    LIST_EACH (relay_link_t, link, &relay->backed_up_links, in_output) {
        if (link->retry_ms <= relay->now_ms)
            list_append(&relay->ready_links, &link->in_output);
        else
            relay->retry_ms = MIN(relay->retry_ms, link->retry_ms);
    }
}

int64_t output_write(relay_t *relay)
{
    if (relay->now_ms >= relay->retry_ms)
        retry_links(relay);
    relay_link_t *link;
    for (size_t size = 0; size < TURN_SIZE && (link = LIST_FRONT(&relay->ready_links, relay_link_t, in_output));)
        size += output_write_link(link) + LINK_SIZE;
    return relay->retry_ms;
}
