package dev.gda.job.fabric;

import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.PeerFailedException;
import dev.gda.api.Region;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.job.control.DeadlockCheck;
import dev.gda.job.control.Member;
import dev.gda.job.control.MemoryBudget;
import dev.gda.job.control.MeshGroup;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * How the members of a fabric make and release things together. The methods that take a {@code call} are collective, for
 * one thread at a time: all members throw if one does, or if they give different texts, which should therefore hold the
 * arguments that must agree.
 */
public final class CollectiveSetup {
    private final MeshGroup group;
    private final Member member;
    private final Routes routes;
    private final FailureState failure;
    private final DeadlockCheck.Scope closes;

    CollectiveSetup(MeshGroup group, Routes routes, FailureState failure, DeadlockCheck.Scope closes) {
        this.group = group;
        this.member = group.member();
        this.routes = routes;
        this.failure = failure;
        this.closes = closes;
    }

    CollectiveSetup over(Routes others) {
        return new CollectiveSetup(group, others, failure, closes);
    }

    /** Runs a step on every member, and gathers the results. */
    public List<WireReader> agree(String call, Supplier<WireWriter> step) {
        failure.check();
        return group.agree(call, step);
    }

    /** As {@link #agree}, for a step with no result. */
    public void runOnAll(String call, Runnable step) {
        agree(call, () -> {
            step.run();
            return new WireWriter();
        });
    }

    /** Throws unless each host can spare the {@code bytes} that its members give. */
    public void requireMemory(String call, long bytes) {
        MemoryBudget.require(call, agree(call, () -> member.memory.request(bytes)), group.jobRanks(), member::host);
    }

    /** Has {@link #requireMemory} count memory that was granted and is not yet touched, until the result is run. */
    public Runnable countUntouched(LongSupplier bytes) {
        return member.memory.count(bytes);
    }

    /** Registers memory on this rank alone. {@code register} runs once per device, and may skip one with null. */
    public LocalRegions register(Function<Device, @Nullable Region> register) {
        return new LocalRegions(routes.devices(), register);
    }

    /** Returns a peer's memory, from a {@link LocalRegions#descriptor} that has come by other means than expose. */
    public PeerRegions peerRegions(int peer, byte[] descriptor) {
        return new PeerRegions(routes, failure, peer, descriptor);
    }

    /** As {@link #register}, and tells all members. */
    public RegionSet expose(String call, Function<Device, @Nullable Region> register) {
        List<LocalRegions> made = new ArrayList<>();
        try {
            List<WireReader> all = agree(call, () -> {
                made.add(register(register));
                return new WireWriter().putBytes(made.getFirst().descriptor());
            });
            return new RegionSet(
                    made.getFirst(),
                    IntStream.range(0, all.size())
                            .mapToObj(peer -> peerRegions(peer, all.get(peer).getBytes()))
                            .toList());
        } catch (RuntimeException e) {
            throw Cleanup.after(e, () -> made.forEach(LocalRegions::close));
        }
    }

    /** As {@link #expose}, and maps the neighbours' memory, so that a host at its limit refuses this and no later call. */
    public RegionSet exposeAndMap(String call, Function<Device, @Nullable Region> register) {
        RegionSet regions = expose(call, register);
        try {
            runOnAll(
                    call,
                    () -> IntStream.range(0, group.size())
                            .filter(peer -> peer != group.rank())
                            .forEach(peer -> regions.of(peer).mapNow()));
            return regions;
        } catch (RuntimeException e) {
            throw Cleanup.after(e, regions::close);
        }
    }

    /**
     * As {@link #runOnAll}, for a {@code close}. Returns false if a member has failed: nobody can then say that the peers
     * are done with what is being closed.
     */
    public boolean closeOnAll(String call, Runnable step) {
        try {
            failure.check();
            try (var _ = closing(call)) {
                runOnAll(call, step);
            }
            return true;
        } catch (PeerFailedException e) {
            return false;
        }
    }

    /** Waits until no member needs this rank's memory any more: for a fabric that closes before its job does. */
    public void leave(String call) {
        try {
            closeOnAll(call, () -> {});
        } catch (GdaException e) {
            member.abort(String.valueOf(e.getMessage()));
            throw e;
        }
    }

    /** Until the result is closed, this rank fails if all the others are stuck. See {@link DeadlockCheck}. */
    public DeadlockCheck.Watch closing(String call) {
        return closing(call, () -> true);
    }

    /** For a close that has work of its own: it fails only while {@code idle} holds, which another thread asks. */
    public DeadlockCheck.Watch closing(String call, BooleanSupplier idle) {
        return closes.closing(() -> {
            if (idle.getAsBoolean()) {
                member.abort("it is in " + call + ", perhaps because of an exception, and all the others are waiting."
                        + " If another thread would have ended the wait, raise GDA_DEADLOCK.");
            }
        });
    }
}
