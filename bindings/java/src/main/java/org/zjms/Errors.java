package org.zjms;

import jakarta.jms.IllegalStateException;
import jakarta.jms.IllegalStateRuntimeException;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.InvalidClientIDRuntimeException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.InvalidDestinationRuntimeException;
import jakarta.jms.InvalidSelectorException;
import jakarta.jms.InvalidSelectorRuntimeException;
import jakarta.jms.JMSException;
import jakarta.jms.JMSRuntimeException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.JMSSecurityRuntimeException;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageFormatRuntimeException;
import jakarta.jms.MessageNotWriteableException;
import jakarta.jms.MessageNotWriteableRuntimeException;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.ResourceAllocationRuntimeException;
import jakarta.jms.TransactionInProgressException;
import jakarta.jms.TransactionInProgressRuntimeException;
import jakarta.jms.TransactionRolledBackException;
import jakarta.jms.TransactionRolledBackRuntimeException;
import java.util.List;

/** The exception for each error of libzjms, and its unchecked form for the simplified API. */
final class Errors {
    /** The values of zjms_err_t, in order. */
    enum Code {
        OK,
        EINVAL,
        ENOMEM,
        ETIMEDOUT,
        ECLOSED,
        ESTATE,
        ESECURITY,
        ECLIENTID,
        EDESTINATION,
        ESELECTOR,
        EEOF,
        EFORMAT,
        ENOTREADABLE,
        ENOTWRITEABLE,
        ETXINPROGRESS,
        EROLLEDBACK,
        ERESOURCE,
        ENUMBERFORMAT,
        ENULLVALUE,
        EUNSUPPORTED,
        EINDOUBT,
        ENODISPATCHER,
        EFULL,
        ETOOLARGE,
        ENOTFOUND,
        EEXISTS,
        EBUSY,
        ECONFIG,
        EIO,
        EPROTOCOL,
        ECORRUPT,
        EUNREACHABLE,
        EHEURCOM,
        EHEURRB,
        ENOCONSUMER,
        EGAP;

        /** What {@link JMSException#getErrorCode} gives. */
        String text() {
            return "ZJMS_" + name();
        }

        boolean isCodeOf(JMSException e) {
            return text().equals(e.getErrorCode());
        }

        /** EIO for an exception that has no code that this jar knows. */
        static Code of(JMSException e) {
            return CODES.stream().filter(code -> code.isCodeOf(e)).findAny().orElse(EIO);
        }
    }

    interface Call<T> {
        T call() throws JMSException;
    }

    interface Action {
        void run() throws JMSException;
    }

    private static final List<Code> CODES = List.of(Code.values());

    private Errors() {}

    static JMSException of(int number, String detail) {
        return number < CODES.size() ? of(CODES.get(number), detail) : new JMSException(detail, "ZJMS_" + number);
    }

    static JMSException of(Code code, String detail) {
        String text = code.text();
        return switch (code) {
            case ECLOSED, ESTATE -> new IllegalStateException(detail, text);
            case ESECURITY -> new JMSSecurityException(detail, text);
            case ECLIENTID -> new InvalidClientIDException(detail, text);
            case EDESTINATION -> new InvalidDestinationException(detail, text);
            case ESELECTOR -> new InvalidSelectorException(detail, text);
            case EFORMAT -> new MessageFormatException(detail, text);
            case ENOTWRITEABLE -> new MessageNotWriteableException(detail, text);
            case ETXINPROGRESS -> new TransactionInProgressException(detail, text);
            case EROLLEDBACK -> new TransactionRolledBackException(detail, text);
            case ENOMEM, ERESOURCE, EFULL -> new ResourceAllocationException(detail, text);
            default -> new JMSException(detail, text);
        };
    }

    static <T extends JMSException> T withCause(T e, Throwable cause) {
        if (cause instanceof Exception linked) {
            e.setLinkedException(linked);
        }
        e.initCause(cause);
        return e;
    }

    static <T> T unchecked(Call<T> call) {
        try {
            return call.call();
        } catch (JMSException e) {
            throw toUnchecked(e);
        }
    }

    static void runUnchecked(Action action) {
        try {
            action.run();
        } catch (JMSException e) {
            throw toUnchecked(e);
        }
    }

    private static JMSRuntimeException toUnchecked(JMSException e) {
        String detail = e.getMessage();
        String code = e.getErrorCode();
        if (e instanceof IllegalStateException) {
            return new IllegalStateRuntimeException(detail, code, e);
        } else if (e instanceof InvalidClientIDException) {
            return new InvalidClientIDRuntimeException(detail, code, e);
        } else if (e instanceof InvalidDestinationException) {
            return new InvalidDestinationRuntimeException(detail, code, e);
        } else if (e instanceof InvalidSelectorException) {
            return new InvalidSelectorRuntimeException(detail, code, e);
        } else if (e instanceof JMSSecurityException) {
            return new JMSSecurityRuntimeException(detail, code, e);
        } else if (e instanceof MessageFormatException) {
            return new MessageFormatRuntimeException(detail, code, e);
        } else if (e instanceof MessageNotWriteableException) {
            return new MessageNotWriteableRuntimeException(detail, code, e);
        } else if (e instanceof ResourceAllocationException) {
            return new ResourceAllocationRuntimeException(detail, code, e);
        } else if (e instanceof TransactionInProgressException) {
            return new TransactionInProgressRuntimeException(detail, code, e);
        } else if (e instanceof TransactionRolledBackException) {
            return new TransactionRolledBackRuntimeException(detail, code, e);
        }
        return new JMSRuntimeException(detail, code, e);
    }
}
