package dev.gda.shmem.reduce;

import java.lang.constant.ConstantDescs;
import java.lang.invoke.MethodHandles;
import java.util.Objects;

/** The constants that a hidden class was defined with. */
final class ClassData {
    private ClassData() {}

    static <T> T at(MethodHandles.Lookup hiddenClass, Class<T> type, int index) {
        try {
            return Objects.requireNonNull(
                    MethodHandles.classDataAt(hiddenClass, ConstantDescs.DEFAULT_NAME, type, index));
        } catch (IllegalAccessException e) {
            throw new LinkageError(e.toString(), e);
        }
    }
}
