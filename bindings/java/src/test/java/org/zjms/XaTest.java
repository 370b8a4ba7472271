package org.zjms;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.arjuna.ats.arjuna.common.ObjectStoreEnvironmentBean;
import com.arjuna.ats.arjuna.common.arjPropertyManager;
import com.arjuna.ats.arjuna.common.recoveryPropertyManager;
import com.arjuna.ats.arjuna.recovery.RecoveryManager;
import com.arjuna.ats.internal.arjuna.recovery.AtomicActionRecoveryModule;
import com.arjuna.ats.internal.jta.recovery.arjunacore.XARecoveryModule;
import com.arjuna.ats.jta.recovery.XAResourceRecoveryHelper;
import com.arjuna.common.internal.util.propertyservice.BeanPopulator;
import jakarta.jms.XAJMSContext;
import jakarta.transaction.TransactionManager;
import java.util.List;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

class XaTest extends HomeFixture {
    private static final Xid XID = new ZjmsXid(0x01020304, new byte[] {1, 0, 2}, new byte[] {3});

    /** Moves a message from one home to another under Narayana, or recovers what such a program left. */
    static final class Manager {
        public static void main(String[] arguments) throws Exception {
            configure(arguments[1]);
            try (XAJMSContext from = new ZjmsConnectionFactory(arguments[2]).createXAContext();
                    XAJMSContext to = new ZjmsConnectionFactory(arguments[3]).createXAContext()) {
                if (arguments[0].equals("move")) {
                    move(from, to);
                } else {
                    recover(from.getXAResource(), to.getXAResource());
                }
            }
            System.exit(0);
        }

        static void configure(String log) throws Exception {
            BeanPopulator.getDefaultInstance(ObjectStoreEnvironmentBean.class).setObjectStoreDir(log);
            for (String store : List.of("default", "stateStore", "communicationStore")) {
                BeanPopulator.getNamedInstance(ObjectStoreEnvironmentBean.class, store)
                        .setObjectStoreDir(log);
            }
            // Neither the process id nor a transaction's status is to come from a socket.
            arjPropertyManager.getCoreEnvironmentBean().setNodeIdentifier("test");
            arjPropertyManager
                    .getCoreEnvironmentBean()
                    .setProcessImplementationClassName("com.arjuna.ats.internal.arjuna.utils.UuidProcessId");
            arjPropertyManager.getCoordinatorEnvironmentBean().setTransactionStatusManagerEnable(false);
            recoveryPropertyManager.getRecoveryEnvironmentBean().setRecoveryListener(false);
            recoveryPropertyManager.getRecoveryEnvironmentBean().setRecoveryBackoffPeriod(1);
            recoveryPropertyManager
                    .getRecoveryEnvironmentBean()
                    .setRecoveryModuleClassNames(
                            List.of(AtomicActionRecoveryModule.class.getName(), XARecoveryModule.class.getName()));
        }

        static void move(XAJMSContext from, XAJMSContext to) throws Exception {
            TransactionManager manager = com.arjuna.ats.jta.TransactionManager.transactionManager();
            manager.begin();
            manager.getTransaction().enlistResource(new StoppingAtCommit(from.getXAResource()));
            manager.getTransaction().enlistResource(new StoppingAtCommit(to.getXAResource()));
            to.createProducer()
                    .send(
                            new ZjmsQueue("q"),
                            from.createConsumer(new ZjmsQueue("q")).receive());
            manager.commit();
        }

        static void recover(XAResource... resources) {
            RecoveryManager manager = RecoveryManager.manager(RecoveryManager.DIRECT_MANAGEMENT);
            XARecoveryModule.getRegisteredXARecoveryModule()
                    .addXAResourceRecoveryHelper(new XAResourceRecoveryHelper() {
                        @Override
                        public boolean initialise(String unused) {
                            return true;
                        }

                        @Override
                        public XAResource[] getXAResources() {
                            return resources;
                        }
                    });
            manager.scan();
        }
    }

    /** By the first commit, every branch is prepared and the decision is logged. It waits there to be killed. */
    private record StoppingAtCommit(XAResource resource) implements XAResource {
        @Override
        public void commit(Xid xid, boolean isOnePhase) {
            System.out.println("prepared");
            ProcessHandle.current().parent().ifPresent(test -> test.onExit().join());
            Runtime.getRuntime().halt(1);
        }

        @Override
        public void start(Xid xid, int flags) throws XAException {
            resource.start(xid, flags);
        }

        @Override
        public void end(Xid xid, int flags) throws XAException {
            resource.end(xid, flags);
        }

        @Override
        public int prepare(Xid xid) throws XAException {
            return resource.prepare(xid);
        }

        @Override
        public void rollback(Xid xid) throws XAException {
            resource.rollback(xid);
        }

        @Override
        public void forget(Xid xid) throws XAException {
            resource.forget(xid);
        }

        @Override
        public Xid[] recover(int flags) throws XAException {
            return resource.recover(flags);
        }

        @Override
        public boolean isSameRM(XAResource other) throws XAException {
            return resource.isSameRM(other);
        }

        @Override
        public int getTransactionTimeout() throws XAException {
            return resource.getTransactionTimeout();
        }

        @Override
        public boolean setTransactionTimeout(int seconds) throws XAException {
            return resource.setTransactionTimeout(seconds);
        }
    }

    private Program manager(String task, Home other) throws Exception {
        return home.start(Program.briefJava(
                Program.CLASS_PATH,
                Manager.class.getName(),
                task,
                scratch.resolve("log").toString(),
                home.folder().toString(),
                other.folder().toString()));
    }

    private static int preparedIn(Home where) throws XAException {
        try (XAJMSContext xa = where.factory().createXAContext()) {
            return xa.getXAResource().recover(XAResource.TMSTARTRSCAN).length;
        }
    }

    @Test
    void narayanaCommitsWhatWasPreparedWhenEveryProcessWasKilled() throws Exception {
        try (Home other = new Home(scratch.resolve("other"), "")) {
            send(QUEUE, "a");
            try (Program mover = manager("move", other)) {
                assertEquals("prepared", mover.readLine());
            }
            home.crash();
            other.crash();
            assertEquals(List.of(1, 1), List.of(preparedIn(home), preparedIn(other)));
            assertEquals("", other.tool("", "zjms-recv", "--browse", "queue:q"));

            manager("recover", other).finish("");

            assertEquals(List.of(0, 0), List.of(preparedIn(home), preparedIn(other)));
            assertEquals("a", other.tool("", "zjms-recv", "--drain", "queue:q"));
            assertQueueHas(QUEUE);
        }
    }

    private XAResource sendInBranchAndClose() throws XAException {
        try (XAJMSContext xa = factory.createXAContext()) {
            xa.getXAResource().start(XID, XAResource.TMNOFLAGS);
            xa.createProducer().send(QUEUE, "a");
            return xa.getXAResource();
        }
    }

    @Test
    void aBranchIsCompletedAfterTheApplicationHasClosedItsContext() throws Exception {
        XAResource resource = sendInBranchAndClose();
        resource.end(XID, XAResource.TMSUCCESS);
        assertEquals(XAResource.XA_OK, resource.prepare(XID));
        assertArrayEquals(new Xid[] {XID}, resource.recover(XAResource.TMSTARTRSCAN | XAResource.TMENDRSCAN));
        assertEquals(0, resource.recover(XAResource.TMNOFLAGS).length);
        resource.commit(XID, false);
        assertQueueHas(QUEUE, "a");
    }

    private static void assertFails(int code, Executable step) {
        assertEquals(code, assertThrows(XAException.class, step).errorCode);
    }

    @Test
    void eachMistakeHasItsXaCode() throws Exception {
        try (XAJMSContext first = factory.createXAContext();
                XAJMSContext second = factory.createXAContext()) {
            XAResource resource = first.getXAResource();
            assertTrue(resource.isSameRM(second.getXAResource()));
            assertFalse(resource.isSameRM(null));
            assertFails(XAException.XAER_NOTA, () -> resource.commit(XID, false));
            assertFails(XAException.XAER_INVAL, () -> resource.start(null, XAResource.TMNOFLAGS));
            assertFails(
                    XAException.XAER_INVAL,
                    () -> resource.start(new ZjmsXid(1, new byte[65], new byte[0]), XAResource.TMNOFLAGS));
            resource.start(XID, XAResource.TMNOFLAGS);
            assertFails(XAException.XAER_DUPID, () -> second.getXAResource().start(XID, XAResource.TMNOFLAGS));
            assertFails(XAException.XAER_PROTO, () -> resource.prepare(XID));
            first.createProducer().send(QUEUE, "a");
            resource.end(XID, XAResource.TMFAIL);
            assertFails(XAException.XA_RBROLLBACK, () -> resource.prepare(XID));
        }
        assertQueueHas(QUEUE);
    }

    @Test
    void anAdministratorsDecisionIsReportedAsHeuristic() throws Exception {
        XAResource resource = sendInBranchAndClose();
        resource.prepare(XID);
        String listed = home.tool("", "zjms-admin", "xa", "list", "--json");
        home.tool("", "zjms-admin", "xa", "commit", listed.replaceAll(".*\"xid\":\"([^\"]*)\".*", "$1"));
        assertFails(XAException.XA_HEURCOM, () -> resource.rollback(XID));
        resource.forget(XID);
        assertEquals(0, preparedIn(home));
    }
}
