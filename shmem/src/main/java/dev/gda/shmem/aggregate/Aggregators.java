package dev.gda.shmem.aggregate;

import dev.gda.api.GdaException;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.job.Job;
import dev.gda.job.control.ThreadRanks;
import dev.gda.job.fabric.Fabric;
import dev.gda.shmem.Aggregator;
import dev.gda.shmem.Context;
import dev.gda.shmem.Team;
import dev.gda.shmem.collective.CollectiveCall;
import dev.gda.shmem.collective.Collectives;
import dev.gda.shmem.core.WordWaits;
import dev.gda.shmem.reduce.ClassData;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.Constructor;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.LongFunction;
import org.jspecify.annotations.Nullable;

/** Makes one PE's aggregators. */
public final class Aggregators {
    /** The collective calls of the PE that an aggregator uses. */
    public record Calls(LongFunction<MemorySegment> malloc, Consumer<MemorySegment> free, Runnable barrierAll) {}

    /** By a handler's class, so that it goes when the program's classes do. */
    private static final ClassValue<Map<Shape, Loops>> LOOPS = new ClassValue<>() {
        @Override
        protected Map<Shape, Loops> computeValue(Class<?> receiver) {
            return new ConcurrentHashMap<>();
        }
    };

    private final Fabric fabric;
    private final Team team;
    private final Collectives world;
    private final WordWaits waits;
    private final Calls calls;
    private final Pump pump;
    private final HopPlan plan;
    private final AtomicLong roomAside;
    private long made;

    public Aggregators(Fabric fabric, Team team, Collectives world, WordWaits waits, Calls calls) {
        this.fabric = fabric;
        this.team = team;
        this.world = world;
        this.waits = waits;
        this.calls = calls;
        this.pump = new Pump(world, fabric.failure(), waits);
        Job job = fabric.group().job();
        this.plan = new HopPlan(team.nPes(), team.myPe(), job::host);
        // The PEs of a host share its memory, and as threads one Java heap.
        this.roomAside = new AtomicLong(Runtime.getRuntime().maxMemory() / 4 / fabric.ranksOnHost());
    }

    /** With a {@code reply} type, {@code receiver} gets what {@code answer} returns; otherwise it gets the items. */
    @SuppressWarnings("unchecked") // the codecs check every item
    public <T> Aggregator<T> open(
            Class<T> item, @Nullable Class<?> reply, Function<?, ?> answer, Consumer<?> receiver) {
        Loops loops = LOOPS.get(receiver.getClass())
                .computeIfAbsent(new Shape(item, reply, answer.getClass(), plan.relays), Aggregators::specialise);
        requireSame(loops.signature);
        boolean mapped = fabric.routes().allMapped();
        long bytes = Conveyor.bytes(plan, mapped);
        MemorySegment block = calls.malloc.apply(reply == null ? bytes : 2 * bytes);
        Context context = team.createContext();
        Mailboxes mailboxes = new Mailboxes(block, context, waits, roomAside);
        AggregatorBase.Parts parts = new AggregatorBase.Parts(
                fabric,
                world,
                pump,
                mailboxes,
                ++made,
                new Conveyor(plan, mapped, mailboxes, 0),
                reply == null ? null : new Conveyor(plan, mapped, mailboxes, bytes),
                calls.barrierAll,
                () -> {
                    context.close();
                    calls.free.accept(block);
                });
        try {
            AggregatorBase aggregator = (AggregatorBase) loops.constructor.newInstance(parts, answer, receiver);
            pump.add(aggregator);
            return (Aggregator<T>) aggregator;
        } catch (ReflectiveOperationException e) {
            throw ThreadRanks.unchecked(e);
        }
    }

    /** For a PE that closes: throws if items that it has pushed may never be handled. */
    public void requireFinished() {
        if (!fabric.failure().hasEnded() && pump.hasUnfinished()) {
            throw new IllegalStateException("PE " + team.myPe() + " closed with items in an aggregator that were never"
                    + " handled. Call finish on every PE after the last push.");
        }
    }

    private void requireSame(String signature) {
        List<WireReader> all =
                world.agree(CollectiveCall.Kind.AGGREGATOR, 0, () -> new WireWriter().putString(signature));
        String first = all.getFirst().getString();
        for (int pe = 1; pe < all.size(); pe++) {
            String other = all.get(pe).getString();
            if (!other.equals(first)) {
                throw new GdaException("Mismatched collectives: PE 0 asked for an aggregator of " + first + ", but PE "
                        + pe + " for one of " + other + ". Every PE must give the same types.");
            }
        }
    }

    private static Loops specialise(Shape shape) {
        ItemCodec item = ItemCodec.of(shape.item);
        ItemCodec reply = shape.reply == null ? item : ItemCodec.of(shape.reply);
        Class<?> loops = ClassData.define(
                MethodHandles.lookup(), "ItemLoops", List.of(item, reply, shape.reply != null, shape.relays));
        return new Loops(
                item.signature() + (shape.reply == null ? "" : " with replies of " + reply.signature()),
                loops.getDeclaredConstructors()[0]);
    }

    private record Shape(Class<?> item, @Nullable Class<?> reply, Class<?> answer, boolean relays) {}

    private record Loops(String signature, Constructor<?> constructor) {}
}
