package dev.gda.job.check;

/**
 * What differs between the libraries that are checked.
 *
 * @param hasFence whether there is a call that orders writes to one rank without completing them
 * @param flush the calls that free the sources of puts and complete gets
 * @param barrier the call that completes operations and meets all ranks
 * @param arithmetic what its atomics do
 */
public record LibraryRules(boolean hasFence, String flush, String barrier, Arithmetic arithmetic) {
    /** The meaning of the library's codes for atomics. */
    @FunctionalInterface
    public interface Arithmetic {
        /** Returns the new value of a word of 4 or 8 bytes. */
        long apply(int code, int bytes, long old, long operand, long expected);
    }
}
