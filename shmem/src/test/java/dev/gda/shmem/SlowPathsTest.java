package dev.gda.shmem;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.os.Memmove;
import dev.gda.shmem.transport.Transfers;
import java.io.IOException;
import java.io.InputStream;
import java.lang.classfile.Attributes;
import java.lang.classfile.ClassFile;
import org.junit.jupiter.api.Test;

class SlowPathsTest {
    /** HotSpot's FreqInlineSize. */
    private static final int LARGEST_INLINED = 325;

    @Test
    void areTooLargeToBeInlinedIntoTheFastOnes() throws IOException {
        assertThat(bytecodeBytes(Transfers.class, "detour")).isGreaterThan(LARGEST_INLINED);
        assertThat(bytecodeBytes(Memmove.class, "copyBytes")).isGreaterThan(LARGEST_INLINED);
    }

    @Test
    void collectivesAreTooLargeToBeInlinedIntoPrograms() throws Exception {
        String collective = "dev.gda.shmem.collective.";
        assertThat(bytecodeBytes(Class.forName(collective + "SendRecv"), "run")).isGreaterThan(LARGEST_INLINED);
        assertThat(bytecodeBytes(Class.forName(collective + "Reduction"), "recursiveDoubling"))
                .isGreaterThan(LARGEST_INLINED);
    }

    private static int bytecodeBytes(Class<?> type, String name) throws IOException {
        try (InputStream file = type.getResourceAsStream(type.getSimpleName() + ".class")) {
            return ClassFile.of().parse(file.readAllBytes()).methods().stream()
                    .filter(method -> method.methodName().equalsString(name))
                    .findFirst()
                    .flatMap(method -> method.findAttribute(Attributes.code()))
                    .orElseThrow()
                    .codeLength();
        }
    }
}
