package dev.gda.rdmacore;

import dev.gda.api.GdaException;
import dev.gda.api.failure.ResourceStack;
import dev.gda.api.os.Libc;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.function.LongConsumer;
import java.util.function.Supplier;
import org.slf4j.LoggerFactory;

/**
 * The doorbell registers that kernels have of one NIC: one for each queue pair while they last, and then the least shared.
 * Never the CPU's, since a library's copy of a whole request there could be torn by a kernel's store. Thread-safe.
 */
final class KernelDoorbells {
    private static final class Register {
        final String kind;
        final long handle;
        int users;

        Register(String kind, long handle) {
            this.kind = kind;
            this.handle = handle;
        }
    }

    private final String nic;
    private final List<Register> registers = new ArrayList<>();
    private boolean warned;

    KernelDoorbells(String nic) {
        this.nic = nic;
    }

    /** Returns the handle of a register, which {@code user} gives back. Only handles of one kind stand in for each other. */
    synchronized long take(String kind, Supplier<RdmaLibrary.Result> make, LongConsumer free, ResourceStack user) {
        RdmaLibrary.Result made = make.get();
        Register register = made.value() == 0 ? leastShared(kind, made.errno()) : new Register(kind, made.value());
        if (register.users++ == 0) {
            registers.add(register);
        }
        user.add(() -> giveBack(register, free));
        return register.handle;
    }

    private synchronized void giveBack(Register register, LongConsumer free) {
        if (--register.users == 0) {
            registers.remove(register);
            free.accept(register.handle);
        }
    }

    private Register leastShared(String kind, int errno) {
        boolean ranOut = errno == Libc.ENOMEM || errno == Libc.EAGAIN || errno == RdmaErrors.Linux.ENOSPC;
        Register shared = registers.stream()
                .filter(register -> ranOut && register.kind.equals(kind))
                .min(Comparator.comparingInt(register -> register.users))
                .orElseThrow(() -> new GdaException(
                        "Cannot get a doorbell register of " + nic + " for kernels: " + Libc.describe(errno)
                                + ". Use fewer GPU contexts on this host, or set GDA_GPU_POSTING=proxy."));
        if (!warned) {
            warned = true;
            LoggerFactory.getLogger(KernelDoorbells.class)
                    .warn(
                            "{} has no more than {} doorbell registers to give, so kernels' queue pairs share them under a lock, which is slower. Use fewer GPU contexts.",
                            nic,
                            registers.size());
        }
        return shared;
    }
}
