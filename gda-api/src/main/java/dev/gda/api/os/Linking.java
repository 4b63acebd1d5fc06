package dev.gda.api.os;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;

/** The linker's restricted methods for GDA's other modules, so that users grant native access to this one alone. */
@SuppressWarnings("restricted")
public final class Linking {
    private Linking() {}

    /** Returns a handle whose first argument is the function to call. */
    public static MethodHandle downcall(FunctionDescriptor type) {
        return Linker.nativeLinker().downcallHandle(type);
    }

    public static MemorySegment upcall(MethodHandle target, FunctionDescriptor type, Arena arena) {
        return Linker.nativeLinker().upcallStub(target, type, arena);
    }
}
