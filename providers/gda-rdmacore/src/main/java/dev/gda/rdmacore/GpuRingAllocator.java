package dev.gda.rdmacore;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.GdaException;
import dev.gda.api.GpuMemory;
import dev.gda.api.os.Libc;
import dev.gda.api.os.Linking;
import dev.gda.api.os.Pipe;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.util.ArrayList;
import java.util.List;
import java.util.function.LongFunction;
import org.jspecify.annotations.Nullable;

/** A parent domain's allocator, by which a vendor's library puts the rings that it makes in GPU memory. For one thread. */
final class GpuRingAllocator {
    /** {@code IBV_ALLOCATOR_USE_DEFAULT}. */
    private static final long USE_DEFAULT = -1;

    private static final FunctionDescriptor ALLOC =
            FunctionDescriptor.of(JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG);
    private static final FunctionDescriptor FREE =
            FunctionDescriptor.ofVoid(JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG);

    private final LongFunction<GpuMemory> source;
    private final List<Long> given = new ArrayList<>();
    private @Nullable Throwable failure;

    GpuRingAllocator(LongFunction<GpuMemory> source) {
        this.source = source;
    }

    /** Enters it in an {@code ibv_parent_domain_init_attr}. The arena must outlive the domain's queues. */
    void install(MemorySegment attributes, Arena stubs) {
        MethodHandle alloc;
        try {
            alloc = MethodHandles.lookup().bind(this, "allocate", ALLOC.toMethodType());
        } catch (ReflectiveOperationException e) {
            throw new LinkageError(e.toString(), e);
        }
        Ibv.ParentDomainInitAttr.COMP_MASK.set(attributes, Ibv.PARENT_DOMAIN_INIT_ATTR_ALLOCATORS);
        Ibv.ParentDomainInitAttr.ALLOC.set(
                attributes, Linking.upcall(alloc, ALLOC, stubs).address());
        // The memory is its source's to free.
        Ibv.ParentDomainInitAttr.FREE.set(
                attributes,
                Linking.upcall(MethodHandles.empty(FREE.toMethodType()), FREE, stubs)
                        .address());
    }

    /** Returns whether a ring lies in memory from here, or throws why that could not be had. */
    boolean gave(long address) {
        if (failure != null) {
            throw new GdaException("Cannot put a ring in GPU memory: " + failure.getMessage(), failure);
        }
        return given.contains(address);
    }

    /** Nothing may be thrown through the library, so after a failure it uses host memory until {@link #gave} is asked. */
    @SuppressWarnings("unused")
    private long allocate(long domain, long user, long bytes, long alignment, long kind) {
        try {
            long address = source.apply(bytes).address();
            if (!isReadable(address)) {
                throw new GdaException("this NIC's library reads its rings with the CPU, which cannot reach that GPU's"
                        + " memory. That takes an AMD GPU with a large BAR. Set GDA_GPU_DIRECT_RINGS=host.");
            }
            given.add(address);
            return address;
        } catch (Throwable e) {
            failure = e;
            return USE_DEFAULT;
        }
    }

    /** A system call fails where a load would crash. */
    private static boolean isReadable(long address) {
        Pipe pipe = Pipe.open();
        boolean readable = Libc.call("write", pipe.writer(), address, 1) == 1;
        Libc.call("close", pipe.writer());
        Libc.call("close", pipe.reader());
        return readable;
    }
}
