package dev.gda.shmem.reduce;

import java.io.IOException;
import java.io.InputStream;
import java.lang.constant.ConstantDescs;
import java.lang.invoke.MethodHandles;
import java.util.List;
import java.util.Objects;

/** Loads a class again as a hidden class, with constants of its own. */
public final class ClassData {
    private ClassData() {}

    /** Loads the class {@code template} of the caller's package. */
    public static Class<?> define(MethodHandles.Lookup caller, String template, List<?> constants) {
        try (InputStream code =
                Objects.requireNonNull(caller.lookupClass().getResourceAsStream(template + ".class"), template)) {
            return caller.defineHiddenClassWithClassData(code.readAllBytes(), constants, true)
                    .lookupClass();
        } catch (IOException | IllegalAccessException e) {
            throw new LinkageError("Cannot load " + template + ": " + e, e);
        }
    }

    public static <T> T at(MethodHandles.Lookup hiddenClass, Class<T> type, int index) {
        try {
            return Objects.requireNonNull(
                    MethodHandles.classDataAt(hiddenClass, ConstantDescs.DEFAULT_NAME, type, index));
        } catch (IllegalAccessException e) {
            throw new LinkageError(e.toString(), e);
        }
    }
}
