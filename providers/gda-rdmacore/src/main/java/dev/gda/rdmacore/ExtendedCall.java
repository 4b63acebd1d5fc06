package dev.gda.rdmacore;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.GdaException;
import dev.gda.api.os.Libc;
import java.util.Locale;

/** A call that libibverbs has inline: a pointer in the {@code verbs_context}, which ends with the {@code ibv_context}. */
enum ExtendedCall {
    CREATE_CQ_EX(120),
    ALLOC_TD(192),
    DEALLOC_TD(200),
    ALLOC_PARENT_DOMAIN(208);

    static final int CONTEXT_BYTES = 328;
    static final int ABI_COMPAT = 320;
    static final int SIZE_BEFORE = 8;

    /** How far before the {@code ibv_context} its pointer lies. */
    final int before;

    ExtendedCall(int before) {
        this.before = before;
    }

    RdmaLibrary.Result call(long context, long... arguments) {
        boolean present = word(context + ABI_COMPAT) == -1 && word(context - SIZE_BEFORE) >= before + CONTEXT_BYTES;
        long function = present ? word(context - before) : 0;
        if (function == 0) {
            throw new GdaException("This driver has no ibv_" + name().toLowerCase(Locale.ROOT)
                    + ". Install a newer rdma-core, or set GDA_GPU_POSTING=proxy.");
        }
        return RdmaLibrary.call(Libc.memoryAt(function, 0), arguments);
    }

    private static long word(long address) {
        return Libc.memoryAt(address, Long.BYTES).get(JAVA_LONG, 0);
    }
}
