#include "store/postgresql/session.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "store/util/clock_anchor.h"

enum { LEAST_PATIENCE_MS = 5000, LONGEST_PATIENCE_MS = 600000, ANCHOR_PERIOD_MS = 60000, CLOCKS_AGREE_MS = 10000 };

static bool has_lost_lease(void *lease)
{
    return !lease_is_held(lease);
}

static zjms_err_t end_term(session_t *self, zjms_err_t err)
{
    reporter_printf(self->reporter, "%s", zjms_error_detail());
    sql_fail(&self->sql, err);
    lease_end_term(self->lease);
    return err;
}

/* It uses the server that has the lease, so that a server that is down costs no time. */
static zjms_err_t connect_and_fence(session_t *self, uint64_t *sequence)
{
    sql_t *sql = &self->sql;
    term_t term = lease_term(self->lease);
    char name[64];
    snprintf(name, sizeof name, SESSION_PREFIX "%.*s store", UID_TEXT_SIZE, term.holder);
    /* A transaction that was only slow must get through in the end. */
    sql->patience_ms =
        sql->has_timed_out ? MIN(2 * sql->patience_ms, LONGEST_PATIENCE_MS) : MAX(term.timeout_ms, LEAST_PATIENCE_MS);
    sql->conninfo = term.conninfo;
    self->host = term.host;
    self->largest_write = 0;
    if (!lease_is_held(self->lease))
        return error_set(ZJMS_EIO, "this dispatcher has lost its lease in %s", term.conninfo->place);
    sql_connect(sql, &term.server, name);
    if (self->has_connected)
        tables_end_sessions(sql, name);
    self->has_connected = true;
    sql_send(sql,
             "UPDATE zjms_hosts SET epoch = epoch + $3 WHERE host = $1 AND (holder = $2 OR $3 = 0) RETURNING epoch",
             PARAMETERS(NUMBER(self->host), TEXT(term.holder), NUMBER(lease_fences)));
    sql_send(sql, "SELECT coalesce(max(sequence), 0) FROM zjms_journal WHERE host = $1",
             PARAMETERS(NUMBER(self->host)));
    tables_ask_size(sql, self->host);
    zjms_err_t err = sql_commit(sql);
    if (err != ZJMS_OK)
        return err;
    self->epoch = sql_take_number(sql);
    *sequence = (uint64_t)sql_take_number(sql);
    self->stored_size = (uint64_t)sql_take_number(sql);
    self->has_garbage = true;
    if (self->epoch == NEVER)
        return end_term(self, error_set(ZJMS_EIO, "another dispatcher has taken this host over"));
    return ZJMS_OK;
}

static void note_committed(session_t *self)
{
    *lease_last_sequence(self->lease) = ++self->sequence;
    self->commits++;
    if (self->in_doubt == WRITE_CHECKPOINT) {
        pending_clear(&self->pending);
        self->journal_start = self->sequence;
    }
    self->in_doubt = WRITE_NONE;
}

zjms_err_t session_resume(session_t *self)
{
    if (sql_is_connected(&self->sql))
        return ZJMS_OK;
    uint64_t found = 0;
    zjms_err_t err = connect_and_fence(self, &found);
    if (err != ZJMS_OK)
        return err;
    if (self->in_doubt != WRITE_NONE && found == self->sequence + 1)
        note_committed(self);
    self->in_doubt = WRITE_NONE;
    if (found == self->sequence || !lease_fences) {
        self->sequence = found;
        return ZJMS_OK;
    }
    return end_term(self, error_set(ZJMS_EIO, "%s does not hold what this dispatcher wrote, so it is read again",
                                    self->sql.conninfo->place));
}

/* Within one boot the offset stays exactly the same, so that no message comes due early after a restart. */
static zjms_err_t read_host(session_t *self)
{
    sql_rows_t rows =
        sql_query(&self->sql, "SELECT identity, clock_shift, boot, boot_offset FROM zjms_hosts WHERE host = $1",
                  PARAMETERS(NUMBER(self->host)));
    zjms_err_t err = tables_measure_clock(&self->sql, &self->clock_offset_ms);
    if (err == ZJMS_OK && (!sql_rows_next(&rows) || sql_bytes(&rows, 0).size != UID_SIZE))
        err = error_set(ZJMS_ECORRUPT, "the host's identity in %s is damaged", self->sql.conninfo->place);
    if (err == ZJMS_OK) {
        uid128_t boot = clock_anchor_of_this_boot().boot;
        memcpy(self->identity.bytes, sql_bytes(&rows, 0).data, UID_SIZE);
        self->clock_offset_ms += sql_number(&rows, 1);
        self->was_restored |= sql_bytes(&rows, 2).data && sql_bytes(&rows, 2).size == 0;
        if (slice_equals(sql_bytes(&rows, 2), uid_slice(&boot)) &&
            llabs(sql_number(&rows, 3) - self->clock_offset_ms) < CLOCKS_AGREE_MS)
            self->clock_offset_ms = sql_number(&rows, 3);
    }
    sql_rows_free(&rows);
    return err;
}

zjms_err_t session_open(session_t *self)
{
    self->sql = (sql_t){.should_stop = has_lost_lease, .user = self->lease};
    self->next_expiry_ms = NEVER;
    zjms_err_t err = connect_and_fence(self, &self->sequence);
    if (err != ZJMS_OK)
        return err;
    uint64_t known = *lease_last_sequence(self->lease);
    if (self->sequence < known) {
        reporter_printf(self->reporter,
                        "%s has lost this host's last %" PRIu64 " committed writes: it was restored, or it failed over "
                        "to a standby that was not synchronous",
                        self->sql.conninfo->place, known - self->sequence);
        self->was_restored = true;
    }
    err = read_host(self);
    return err == ZJMS_OK ? tables_read_journal(&self->sql, self->host, &self->pending) : err;
}

void session_close(session_t *self)
{
    if (self->sql.failure.code != ZJMS_OK)
        lease_note_failed_session(self->lease);
    sql_close(&self->sql);
    pending_free(&self->pending);
    positions_free(&self->damaged);
}

/* With a wrong epoch the host is NULL, which the table refuses, and so the whole transaction fails. */
static void send_journal_row(session_t *self, slice_t changes)
{
    sql_send(&self->sql,
             "INSERT INTO zjms_journal VALUES"
             " ((SELECT host FROM zjms_hosts WHERE host = $1 AND (epoch = $2 OR $2 = 0) FOR SHARE), $3, $4, $5)",
             PARAMETERS(NUMBER(self->host), NUMBER(lease_fences ? self->epoch : 0), NUMBER(self->sequence + 1),
                        NUMBER(self->clock_offset_ms), BLOB(changes)));
    int64_t now_ms = clock_boot_ms();
    if (now_ms < self->anchor_ms)
        return;
    uid128_t boot = clock_anchor_of_this_boot().boot;
    sql_send(&self->sql,
             "UPDATE zjms_hosts SET boot = $2, boot_offset = $3, clock_shift = $3 + $4 - " DATABASE_CLOCK_MS
             " WHERE host = $1",
             PARAMETERS(NUMBER(self->host), BLOB(uid_slice(&boot)), NUMBER(self->clock_offset_ms), NUMBER(now_ms)));
}

static zjms_err_t commit(session_t *self)
{
    int64_t now_ms = clock_boot_ms();
    self->largest_write = MAX(self->largest_write, self->sql.queued);
    zjms_err_t err = sql_commit(&self->sql);
    if (err != ZJMS_OK)
        return err;
    note_committed(self);
    if (now_ms >= self->anchor_ms)
        self->anchor_ms = now_ms + ANCHOR_PERIOD_MS;
    return ZJMS_OK;
}

zjms_err_t session_append(session_t *self, slice_t changes)
{
    send_journal_row(self, changes);
    self->in_doubt = WRITE_JOURNAL;
    return commit(self);
}

void session_begin(session_t *self)
{
    send_journal_row(self, slice_of(""));
    sql_send(&self->sql, "DELETE FROM zjms_journal WHERE host = $1 AND sequence BETWEEN $2 AND $3",
             PARAMETERS(NUMBER(self->host), NUMBER(self->journal_start), NUMBER(self->sequence)));
    self->in_doubt = WRITE_CHECKPOINT;
}

zjms_err_t session_commit(session_t *self, const checkpoint_t *checkpoint)
{
    if (checkpoint->needs_size)
        tables_ask_size(&self->sql, self->host);
    zjms_err_t err = commit(self);
    if (err != ZJMS_OK)
        return err;
    self->has_garbage |= checkpoint->makes_garbage;
    self->stored_size = checkpoint->needs_size ? (uint64_t)sql_take_number(&self->sql)
                                               : self->stored_size + (uint64_t)checkpoint->size_change;
    return ZJMS_OK;
}

zjms_err_t session_checkpoint(session_t *self)
{
    if (pending_count(&self->pending) == 0 || !sql_is_connected(&self->sql))
        return sql_status(&self->sql);
    checkpoint_t checkpoint = {.sql = &self->sql, .host = self->host};
    checkpoint_prepare(&checkpoint, &self->pending);
    session_begin(self);
    checkpoint_send(&checkpoint);
    self->next_expiry_ms = MIN(self->next_expiry_ms, checkpoint.first_expiry_ms);
    return session_commit(self, &checkpoint);
}

void session_report_damage(session_t *self, position_range_t span)
{
    head_report_damage_in(self->sql.conninfo->place, self->reporter, &self->damaged, span);
}
