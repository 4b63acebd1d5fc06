package dev.gda.ring;

import dev.gda.api.os.Libc;
import dev.gda.api.spi.Provider;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandles;
import java.lang.module.ModuleDescriptor;

/**
 * Lets a provider store WQEs and doorbells by address, since a segment's own checks would cost more than the rest of a
 * post. Thread-safe.
 *
 * <p>The provider must put two things in their place. It reduces every offset to its ring's size. And it stores only in
 * the hooks of a {@link RingQueuePair}, which frees its rings only after the last such call has returned.
 */
public final class Unchecked {
    private static final long ALIGNED_ADDRESSES = (1L << 60) - Integer.BYTES;

    private Unchecked() {}

    /**
     * Returns all of memory. In a {@code static final} field it costs nothing at an address from {@link #address}.
     *
     * @throws IllegalCallerException as {@link #requireProvider} does
     */
    public static MemorySegment memory(MethodHandles.Lookup caller) {
        requireProvider(caller);
        return Libc.memoryAt(0, Long.MAX_VALUE);
    }

    /**
     * Keeps the native access that users grant GDA from all code but that of providers.
     *
     * @param caller the caller's own {@link MethodHandles#lookup()}
     * @throws IllegalCallerException unless the caller's module declares that it provides a {@link Provider}, has native
     *     access itself, or shares the class path with GDA
     */
    public static void requireProvider(MethodHandles.Lookup caller) {
        Module module = caller.lookupClass().getModule();
        boolean trusted = module.equals(Unchecked.class.getModule())
                || module.isNativeAccessEnabled()
                || (module.isNamed()
                        ? providesOne(module.getDescriptor())
                        : !Unchecked.class.getModule().isNamed());
        if (!trusted || !caller.hasFullPrivilegeAccess()) {
            throw new IllegalCallerException("Only a provider may reach native memory through GDA, and " + caller
                    + " in " + module + " is none. Pass MethodHandles.lookup() from a module that provides "
                    + Provider.class.getName() + ", or name the module in --enable-native-access.");
        }
    }

    /** Adds a multiple of 4 to a base. The mask changes nothing, but shows the JIT that no check can fail. */
    public static long address(long base, long offset) {
        return (base + offset) & ALIGNED_ADDRESSES;
    }

    /** Returns the address of native memory that is at least this large and this well aligned. */
    public static long baseOf(MemorySegment memory, int bytes) {
        if (!memory.isNative() || memory.byteSize() < bytes || memory.address() % bytes != 0) {
            throw new IllegalArgumentException(memory + " is not " + bytes + " aligned bytes of native memory");
        }
        return memory.address();
    }

    private static boolean providesOne(ModuleDescriptor module) {
        for (ModuleDescriptor.Provides service : module.provides()) {
            if (service.service().equals(Provider.class.getName())) {
                return true;
            }
        }
        return false;
    }
}
