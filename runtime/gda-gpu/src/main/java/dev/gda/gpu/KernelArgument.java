package dev.gda.gpu;

/** Something that a kernel takes by value: a pointer, or a struct such as {@code gda::Gin}. The launching thread calls it. */
@FunctionalInterface
public interface KernelArgument {
    /**
     * Returns its bytes, 8 to a word. Whoever launches with another library passes these as the parameter.
     *
     * @throws IllegalStateException if it has been closed
     */
    long[] words();
}
