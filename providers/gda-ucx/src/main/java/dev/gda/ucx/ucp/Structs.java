package dev.gda.ucx.ucp;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** Allocates the structs of {@link UcpAbi}. */
final class Structs {
    /** Room for any of them, in any release. */
    static final int BYTES = 512;

    private Structs() {}

    static MemorySegment struct(Arena arena) {
        return arena.allocate(BYTES, Long.BYTES);
    }

    /** Returns the address of a {@code ucp_request_param_t}. */
    static long requestParam(Arena arena, int attributes, int flags) {
        MemorySegment param = struct(arena);
        param.set(JAVA_INT, UcpAbi.RequestParam.OP_ATTR_MASK, UcpAbi.UCP_OP_ATTR_FIELD_FLAGS | attributes);
        param.set(JAVA_INT, UcpAbi.RequestParam.FLAGS, flags);
        return param.address();
    }
}
