package org.zjms;

import java.util.Arrays;
import java.util.HexFormat;
import javax.transaction.xa.Xid;

/** The name of a branch that recovery found. It equals any Xid with the same parts. */
final class ZjmsXid implements Xid {
    private final int format;
    private final byte[] global;
    private final byte[] branch;

    ZjmsXid(int format, byte[] global, byte[] branch) {
        this.format = format;
        this.global = global;
        this.branch = branch;
    }

    @Override
    public int getFormatId() {
        return format;
    }

    @Override
    public byte[] getGlobalTransactionId() {
        return global.clone();
    }

    @Override
    public byte[] getBranchQualifier() {
        return branch.clone();
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof Xid xid
                && format == xid.getFormatId()
                && Arrays.equals(global, xid.getGlobalTransactionId())
                && Arrays.equals(branch, xid.getBranchQualifier());
    }

    @Override
    public int hashCode() {
        return 31 * (31 * format + Arrays.hashCode(global)) + Arrays.hashCode(branch);
    }

    @Override
    public String toString() {
        return format + ":" + HexFormat.of().formatHex(global) + ":"
                + HexFormat.of().formatHex(branch);
    }
}
