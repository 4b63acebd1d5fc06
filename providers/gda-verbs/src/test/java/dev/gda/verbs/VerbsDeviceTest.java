package dev.gda.verbs;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Access;
import dev.gda.api.Capabilities.Atomics;
import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.GpuMemory;
import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.api.Region;
import dev.gda.api.spi.ProviderUnavailableException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Opening and registering, against the stand-in library. */
class VerbsDeviceTest extends WithFakeNic {
    @ParameterizedTest
    @CsvSource({"0, NONE", "1, DEVICE", "2, CPU"})
    void atomicsAreWhatTheNicAdvertisesIfTheyWork(int advertised, Atomics expected) {
        fake.set("atomic_cap", advertised);
        assertThat(connect().capabilities().atomics()).isEqualTo(expected);
    }

    @ParameterizedTest
    @CsvSource({"fail_opcode, 5", "fail_opcode, 6", "refuse_opcode, 6", "swap_results, 1"})
    void atomicsThatFailTheProbeAreOnlyTurnedOff(String fault, int value) {
        fake.set(fault, value).set("fail_status", IbvWork.WC_REM_INV_REQ_ERR);
        assertThat(connect().capabilities().atomics()).isEqualTo(Atomics.NONE);
        origin.putLong(7, remote.address(), remote.key(), Post.DEFAULT);
        origin.quiet();
        assertThat(region.segment().get(JAVA_LONG, 0)).isEqualTo(7);
    }

    @ParameterizedTest
    @CsvSource({"0, 12, RETRIES_EXCEEDED", "3, 12, RETRIES_EXCEEDED", "4, 0, a read left 0x0000000000000000"})
    void aNicThatFailsTheSelfTestIsUnavailable(int opcode, int status, String why) {
        fake.set("fail_opcode", opcode).set("fail_status", status);
        assertThatThrownBy(this::open)
                .isInstanceOf(ProviderUnavailableException.class)
                .hasMessageContainingAll("verbs device fake_0 failed its loop-back self-test", why);
    }

    @ParameterizedTest
    @CsvSource({"256, 64, 64", "60, 64, 48", "32, 64, 32", "256, 220, 220", "40, 41, 32"})
    void theInlineLimitIsWhatTheNicGrants(int granted, String wanted, int expected) {
        fake.set("max_inline", granted);
        settings.set("verbs.inline", wanted);
        assertThat(open().capabilities().inlineLimit()).isEqualTo(expected);
    }

    @Test
    void moreInlineDataThanCanBeAskedForIsRefused() {
        settings.set("verbs.inline", "1025");
        assertThatThrownBy(this::open).hasMessageContainingAll("verbs.inline", "32 to 1024");
    }

    @Test
    void aNicThatCannotInlineAMessageIsUnavailable() {
        fake.set("max_inline", 0);
        assertThatThrownBy(this::open)
                .isInstanceOf(ProviderUnavailableException.class)
                .hasMessageContainingAll("32 inline bytes", "ucx");
    }

    @Test
    void aFailureAtAnyStepIsExplainedAndLeaksNothing() {
        connect().close();
        long steps = fake.get("steps");
        int failures = 0;
        for (long step = 0; step < steps; step++) {
            fake.failAfter(step, 5);
            try {
                connect();
            } catch (GdaException e) {
                assertThat(e).hasMessageContaining("errno 5");
                failures++;
            }
            device.close();
            fake.assertClean();
        }
        // The rest fall in the probes for the inline limit and for atomics, which may fail.
        assertThat(failures).isGreaterThan(40);
    }

    @Test
    void rightsBecomeAccessFlags() {
        Device device = open();
        MemorySegment memory = Arena.ofAuto().allocate(64);
        device.register(memory, Access.NONE);
        assertThat(fake.get("last_access")).isEqualTo(1);
        device.register(memory, Set.of(Access.WRITE, Access.ATOMIC));
        assertThat(fake.get("last_access")).isEqualTo(1 | 2 | 8);
        device.register(memory.asReadOnly(), Set.of(Access.READ));
        assertThat(fake.get("last_access")).isEqualTo(4);
    }

    @Test
    void emptyMemoryNeedsNoRegionAndTooMuchIsRefused() {
        fake.set("max_region", 1 << 20);
        Device device = open();
        assertThat(device.importRegion(device.allocate(0).descriptor()).size()).isZero();
        assertThatThrownBy(() -> device.allocate((1 << 20) + 1))
                .hasMessageContainingAll("1048577 bytes", "at most 1048576");
    }

    @Test
    void readOnlyMemoryThatTheKernelWillNotPinIsServedFromACopy() {
        connect();
        fake.set("refuse_read_only", 1);
        MemorySegment file = Arena.ofAuto().allocateFrom(JAVA_LONG, 11, 22, 33).asReadOnly();
        var served =
                device.importRegion(device.register(file, Set.of(Access.READ)).descriptor());
        assertThat(fake.get("last_address")).isNotEqualTo(file.address());

        origin.get(region.address(), region.key(), served.address() + 8, served.key(), 16, Post.DEFAULT);
        origin.quiet();
        assertThat(region.segment().asSlice(0, 16).toArray(JAVA_LONG)).containsExactly(22, 33);
    }

    @Test
    void aDmaBufIsAddressedAsTheGpuAddressesIt() {
        connect();
        long offset = region.address() + 24;
        long onGpu = 0x7000_0000_0000L + 24;
        Region gpu = device.register(new GpuMemory(GpuMemory.Kind.CUDA, onGpu, 64, 99, offset), Access.ALL);
        assertThat(fake.get("last_fd")).isEqualTo(99);

        origin.putLong(5, onGpu + 8, device.importRegion(gpu.descriptor()).key(), Post.DEFAULT);
        origin.quiet();
        assertThat(region.segment().get(JAVA_LONG, 32)).isEqualTo(5);
        assertThatIllegalArgumentException()
                .isThrownBy(() -> device.register(new GpuMemory(GpuMemory.Kind.HIP, onGpu, 64, 99, 0), Access.ALL))
                .withMessageContaining("equally far into a page");
    }

    @Test
    void aDmaBufThatTheNicRefusesIsTriedAsPeerMemory() {
        GpuMemory memory = new GpuMemory(GpuMemory.Kind.CUDA, 0x7000_0000_0000L, 64, 99, 0);
        open();
        fake.set("refuse_dmabuf", 95);
        device.register(memory, Access.ALL);
        assertThat(fake.get("last_address")).isEqualTo(memory.address());
        fake.set("refuse_by_address", 14);
        assertThatThrownBy(() -> device.register(memory, Access.ALL))
                .hasMessageContainingAll("errno 14", "its dma-buf failed", "errno 95", "nvidia-peermem");
    }

    @Test
    void orderingIsRelaxedOnlyWhereItIsAskedForAndNeverForSignals() {
        int relaxed = 1 << 20;
        Set<Access> data = Set.of(Access.WRITE, Access.RELAXED);
        GpuMemory peerMemory = new GpuMemory(GpuMemory.Kind.CUDA, 0x7000_0000_0000L, 64);
        open();
        for (GpuMemory memory :
                List.of(peerMemory, new GpuMemory(peerMemory.kind(), peerMemory.address(), 64, 99, 0))) {
            device.register(memory, data);
            assertThat(fake.get("last_access")).isEqualTo(1 | 2 | relaxed);
            device.register(memory, Access.ALL);
            assertThat(fake.get("last_access") & relaxed).isZero();
        }
        assertThatIllegalArgumentException()
                .isThrownBy(() -> device.register(peerMemory, Set.of(Access.ATOMIC, Access.RELAXED)))
                .withMessageContaining("Register the memory twice");
    }

    @Test
    void anEventTellsTheTargetWhyItsQueuePairStopped() {
        connect();
        QueuePair bystander = device.createQueuePair();
        bystander.connect(device.createQueuePair().endpoint());
        origin.putLong(1, remote.address(), remote.key() + 99, Post.DEFAULT);
        assertThatThrownBy(origin::quiet).hasMessageNotContaining("reported");
        assertThatThrownBy(() -> target.receive(1, (_, _, _, _) -> {}))
                .hasMessageContaining("port 1 of fake_0 reported that it refused a request from the peer");
        bystander.putLong(1, remote.address(), remote.key(), Post.DEFAULT);
        assertThatThrownBy(bystander::quiet).hasMessageContaining("RETRIES").hasMessageNotContaining("reported");
    }

    @Test
    void anEventTellsThatTheLinkWentDown() {
        connect();
        fake.setPort(0, 1, "port_state", 1);
        origin.putLong(1, remote.address(), remote.key(), Post.DEFAULT);
        assertThatThrownBy(origin::quiet)
                .hasMessageContainingAll("RETRIES_EXCEEDED", "port 1 of fake_0 reported that its link went down");
    }

    @Test
    void peerMemoryGoesByAddressAndNamesTheModuleItNeeds() {
        GpuMemory memory = new GpuMemory(GpuMemory.Kind.CUDA, 0x7000_0000_0000L, 3L << 30);
        assertThat(open().register(memory, Access.ALL).size()).isEqualTo(3L << 30);
        assertThat(fake.get("last_address")).isEqualTo(memory.address());
        fake.failAfter(0, 14);
        assertThatThrownBy(() -> device.register(memory, Access.ALL))
                .hasMessageContainingAll("3221225472 bytes of GPU memory", "nvidia-peermem");
    }
}
