package dev.gda.bnxt;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Device;
import dev.gda.api.GpuMemory;
import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.os.Libc;
import dev.gda.api.os.Mapping;
import dev.gda.ring.RingQueuePair;
import dev.gda.ring.SendSide;
import dev.gda.testing.Prerequisites;
import dev.gda.testing.ring.BringUpCases;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class BnxtBringUpTest extends BringUpCases {
    private static final long VALID = 1L << 58;

    BnxtBringUpTest() {
        super(new BnxtProvider(), "-DFAKE_DEVICE=\"bnxt_re\"");
    }

    @Test
    void kernelsGetDoorbellRegistersOfTheirOwn() {
        assertKernelsGetTheirOwnDoorbells();
    }

    @Test
    void theSendSideCanLieInDmaBufs() {
        long page = Mapping.pageSize();
        List<Integer> files = new ArrayList<>();
        QueuePairOptions options = QueuePairOptions.DEFAULT.withGpuRings(bytes -> {
            int file =
                    Libc.call("memfd_create", Arena.ofAuto().allocateFrom("gpu").address(), 0);
            files.add(file);
            Libc.call("ftruncate", file, page + bytes);
            Libc.call("write", file, Arena.ofAuto().allocateFrom("a neighbour").address(), 8);
            return new GpuMemory(GpuMemory.Kind.HIP, (long) files.size() << 32, bytes, file, page);
        });
        fake.set("most_doorbells", 1);
        try (Device device = open()) {
            QueuePair direct = device.createQueuePair(options);
            direct.connect(device.createQueuePair().endpoint());
            SendSide side = ((RingQueuePair) direct).detachSendSide();
            assertThat(side.completions().gpuAddress()).isEqualTo(1L << 32);
            assertThat(side.send().gpuAddress()).isEqualTo(2L << 32);
            assertThat(fake.get("dma_buf_rings")).isEqualTo(2);
        } finally {
            files.forEach(file -> Libc.call("close", file));
        }
    }

    @Test
    void eachDoorbellNamesTheQueueThatTheLibraryMade() {
        try (Device device = open()) {
            QueuePair queuePair = connected(device);
            long number = fake.get("last_queue_pair");
            assertThat(fake.get("doorbell")).isEqualTo(1L << 60 | VALID | number << 32 | 64);

            queuePair.put(0, 0, 0, 0, 0, Post.COMPLETION);
            assertThat(fake.get("doorbell")).isEqualTo(VALID | number << 32 | 3);

            queuePair.quiet();
            long sendCompletions = 0x700 + fake.get("completion_queues") - 2;
            assertThat(fake.get("doorbell")).isEqualTo(4L << 60 | VALID | sendCompletions << 32 | 1);
        }
    }

    @Test
    void anOlderChipIsDeclined() {
        fake.set("part_id", 0x1750);
        assertDeclined().hasMessageContainingAll("0x1750", "only Thor2", "verbs");
    }

    @Test
    void aLibraryOtherThanTheOneThatDrivesTheDeviceIsNeverCalled(@TempDir Path folder) throws IOException {
        String other = Files.copy(Path.of(fake.path()), folder.resolve("libbnxt_re.so"))
                .toString();
        assertDeclined("bnxt.library", other).hasMessageContainingAll(fake.path(), other, "auto uses verbs");
    }

    @Test
    void stockRdmaCoreIsDeclinedWithWhatToInstall() throws IOException {
        Path drivers = Path.of("/usr/lib/x86_64-linux-gnu/libibverbs");
        Prerequisites.require(Files.isDirectory(drivers), drivers + " is missing (Debian package: ibverbs-providers)");
        try (Stream<Path> all = Files.list(drivers)) {
            List<Path> stock =
                    all.filter(file -> file.toString().contains("libbnxt_re")).toList();
            assertDeclined("bnxt.library", stock.getFirst().toString())
                    .hasMessageContainingAll(
                            "lacks [bnxt_re_dv_umem_reg", "Broadcom's own libbnxt_re", "auto uses verbs");
        }
    }
}
