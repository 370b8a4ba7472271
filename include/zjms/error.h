/** Error codes, and the sentence that explains the last failure. */
#ifndef ZJMS_ERROR_H
#define ZJMS_ERROR_H

#include <zjms/types.h>

/** The result of every call that can fail. The numbers never change. */
typedef enum {
    ZJMS_OK = 0,             /**< Success. */
    ZJMS_EINVAL = 1,         /**< An argument is wrong. */
    ZJMS_ENOMEM = 2,         /**< Memory ran out. */
    ZJMS_ETIMEDOUT = 3,      /**< Nothing happened in time. */
    ZJMS_ECLOSED = 4,        /**< The object is closed, or was inherited through fork: IllegalStateException. */
    ZJMS_ESTATE = 5,         /**< The call is not allowed now: IllegalStateException. */
    ZJMS_ESECURITY = 6,      /**< Access was refused: JMSSecurityException. */
    ZJMS_ECLIENTID = 7,      /**< The client id is bad or in use: InvalidClientIDException. */
    ZJMS_EDESTINATION = 8,   /**< The destination is bad or gone: InvalidDestinationException. */
    ZJMS_ESELECTOR = 9,      /**< The selector is bad: InvalidSelectorException. */
    ZJMS_EEOF = 10,          /**< There is nothing more to read: MessageEOFException. */
    ZJMS_EFORMAT = 11,       /**< The value or body has another type: MessageFormatException. */
    ZJMS_ENOTREADABLE = 12,  /**< The body is write-only: MessageNotReadableException. */
    ZJMS_ENOTWRITEABLE = 13, /**< The body or properties are read-only: MessageNotWriteableException. */
    ZJMS_ETXINPROGRESS = 14, /**< Not allowed in an XA session: TransactionInProgressException. */
    ZJMS_EROLLEDBACK = 15,   /**< The work was rolled back: TransactionRolledBackException. */
    ZJMS_ERESOURCE = 16,     /**< Descriptors, threads or a budget ran out: ResourceAllocationException. */
    ZJMS_ENUMBERFORMAT = 17, /**< The text is not a number of that type: NumberFormatException. */
    ZJMS_ENULLVALUE = 18,    /**< The value is null: NullPointerException. */
    ZJMS_EUNSUPPORTED = 19,  /**< The object does not offer this: UnsupportedOperationException. */
    ZJMS_EINDOUBT = 20,      /**< The work may or may not have been done. */
    ZJMS_ENODISPATCHER = 21, /**< No dispatcher runs in this home. */
    ZJMS_EFULL = 22,         /**< The destination or the disk is full: ResourceAllocationException. */
    ZJMS_ETOOLARGE = 23,     /**< A message, name, selector or transaction is past its limit. */
    ZJMS_ENOTFOUND = 24,     /**< Nothing has that name: NameNotFoundException, or XAER_NOTA. */
    ZJMS_EEXISTS = 25,       /**< The name is taken: NameAlreadyBoundException, or XAER_DUPID. */
    ZJMS_EBUSY = 26,         /**< The subscription or destination is in use. */
    ZJMS_ECONFIG = 27,       /**< A setting or a settings file is wrong. */
    ZJMS_EIO = 28,           /**< A file or socket failed. */
    ZJMS_EPROTOCOL = 29,     /**< The other end sent something that cannot be understood. */
    ZJMS_ECORRUPT = 30,      /**< Stored data is damaged. */
    ZJMS_EUNREACHABLE = 31,  /**< A host of the group that is needed cannot be reached. */
    ZJMS_EHEURCOM = 32,      /**< An administrator committed the XA branch: XA_HEURCOM. */
    ZJMS_EHEURRB = 33,       /**< An administrator rolled the XA branch back: XA_HEURRB. */
    ZJMS_ENOCONSUMER = 34,   /**< Nobody is consuming from the destination. */
    ZJMS_EGAP = 35           /**< A consumer of a live topic missed messages. Only the exception listener gets it. */
} zjms_err_t;

/**
 * Name an error code.
 * @param err  Any code.
 * @return A short phrase, as a static string.
 */
ZJMS_API const char *zjms_strerror(zjms_err_t err);

/**
 * Explain this thread's last failure.
 * @return A sentence that names the cause, lent until the thread's next failure; empty before the first.
 * @jms JMSException.getMessage()
 */
ZJMS_API const char *zjms_error_detail(void);

/**
 * Give the system error behind this thread's last failure.
 * @return An errno value, or 0 when there was none.
 * @jms JMSException.getLinkedException()
 */
ZJMS_API int zjms_error_cause(void);

/**
 * Tell whether the work was certainly not done and the same call may succeed later.
 * @param err  Any code.
 * @return False for ZJMS_EINDOUBT, where a blind retry could do the work twice.
 */
ZJMS_API bool zjms_err_is_retriable(zjms_err_t err);

/**
 * Called when an asynchronous acknowledge or commit ends. The result is ZJMS_OK once it is done and synced,
 * ZJMS_EINDOUBT if that is unknown, and any other error if it was not done. `detail` is lent until the callback
 * returns. It counts as one of the session's send callbacks: all run on one thread, in the order of their calls, and
 * flush and close wait for them.
 */
typedef void (*zjms_done_t)(zjms_err_t err, const char *detail, void *user);

#endif
