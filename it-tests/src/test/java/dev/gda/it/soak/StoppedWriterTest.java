package dev.gda.it.soak;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.gda.api.Access;
import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.api.Region;
import dev.gda.api.RemoteRegion;
import dev.gda.api.Settings;
import dev.gda.api.SharedMemory;
import dev.gda.gin.Gin;
import dev.gda.gin.GinContext;
import dev.gda.gin.Window;
import dev.gda.job.Job;
import dev.gda.job.Rendezvous;
import dev.gda.mux.Providers;
import dev.gda.shmem.Shmem;
import dev.gda.testing.ChildJvm;
import dev.gda.testing.Eventually;
import dev.gda.testing.Resources;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.function.BiConsumer;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** A close that gives up on a neighbour which is stopped in the middle of a write says so, and still frees everything. */
class StoppedWriterTest {
    private static final long BYTES = 16 << 20;
    private static final int OWNER = 0;
    private static final int WRITER = 1;

    /** Takes the memory that is written on the owner, and one write on the writer. */
    private interface Role extends BiConsumer<MemorySegment, Runnable> {}

    enum Target {
        HEAP {
            @Override
            void use(Job job, Role role) {
                try (Shmem shmem = Shmem.init(job)) {
                    MemorySegment block = shmem.malloc(BYTES).fill((byte) job.rank());
                    shmem.barrierAll();
                    role.accept(block, () -> shmem.put(block, block, OWNER));
                }
            }
        },
        WINDOW {
            @Override
            void use(Job job, Role role) {
                try (Gin gin = Gin.open(job.world())) {
                    Window window = gin.allocate(BYTES);
                    window.segment().fill((byte) job.rank());
                    GinContext context = gin.createContext();
                    context.barrier();
                    role.accept(window.segment(), () -> context.put(OWNER, window, 0, window, 0, BYTES));
                }
            }
        },
        ALLOCATED_REGION {
            @Override
            void use(Job job, Role role) {
                try (Device device = Providers.load().open(job.settings())) {
                    write(job, device, device.allocate(BYTES), role);
                }
            }
        },
        SHARED_MEMORY {
            @Override
            void use(Job job, Role role) {
                try (Device device = Providers.load().open(job.settings());
                        SharedMemory memory = SharedMemory.allocate(BYTES)) {
                    write(job, device, device.register(memory, 0, BYTES, Access.ALL), role);
                }
            }
        };

        abstract void use(Job job, Role role);

        private static void write(Job job, Device device, Region own, Role role) {
            own.segment().fill((byte) job.rank());
            QueuePair queue = device.createQueuePair();
            queue.connect(job.world().allGather(queue.endpoint()).get(1 - job.rank()));
            RemoteRegion owners =
                    device.importRegion(job.world().allGather(own.descriptor()).get(OWNER));
            role.accept(
                    own.segment(),
                    () -> queue.put(own.address(), own.key(), owners.address(), owners.key(), BYTES, Post.DEFAULT));
        }
    }

    @ParameterizedTest
    @EnumSource
    void leavesNothingBehind(Target target) {
        Shmem.launch(1, _ -> {}); // the JDK keeps some of what a first job opens
        Resources before = Resources.settled();
        // The stop may fall between two writes.
        Eventually.await("a stop during a write", () -> failureOfOwner(target).contains("in the middle of a write"));
        before.assertRestored();
    }

    private static String failureOfOwner(Target target) {
        StringWriter failure = new StringWriter();
        try (Rendezvous rendezvous = Rendezvous.open(2, Settings.defaults());
                ChildJvm writer = ChildJvm.start(
                        List.of(), rendezvous.environment(WRITER), StoppedWriterTest.class.getName(), target.name());
                Job job = Job.join(settings(Settings.builder().environment(rendezvous.environment(OWNER))))) {
            target.use(job, (memory, _) -> {
                writer.expect("writing");
                memory.set(JAVA_BYTE, 0, (byte) OWNER);
                Eventually.await("a write", () -> memory.get(JAVA_BYTE, 0) == WRITER);
                writer.signal("STOP");
            });
        } catch (GdaException e) {
            e.printStackTrace(new PrintWriter(failure));
        }
        return failure.toString();
    }

    public static void main(String[] arguments) {
        Target.valueOf(arguments[0]).use(Job.join(settings(Settings.builder())), (_, write) -> {
            System.out.println("writing");
            while (true) {
                write.run();
            }
        });
    }

    /** Only a queue pair announces its writes, and without the proxy ranks store into each other's memory directly. */
    private static Settings settings(Settings.Builder builder) {
        return builder.provider("shm")
                .set("proxy", "true")
                .set("liveness", "1s")
                .build();
    }
}
