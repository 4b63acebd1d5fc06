package dev.gda.ring;

import java.lang.foreign.MemorySegment;
import java.util.List;

/**
 * All that another poster, such as a GPU kernel, needs to write a queue pair's send ring itself. Immutable.
 *
 * @param family names the format of the WQEs and CQEs; the device header for it is {@code gda/FAMILY.h}
 * @param send the send queue
 * @param completions the completion queue of the sends
 * @param table more host memory that the poster must write, or {@link MemorySegment#NULL}
 * @param parameters up to {@link #MAX_PARAMETERS} words, whose meaning only the family and its device header know
 */
public record SendSide(String family, Ring send, Ring completions, MemorySegment table, List<Long> parameters) {
    /** How many words a kernel's copy of the queue pair has for the family's own use. */
    public static final int MAX_PARAMETERS = 6;

    /** Refuses more parameters than a kernel has room for. */
    public SendSide {
        parameters = List.copyOf(parameters);
        if (parameters.size() > MAX_PARAMETERS) {
            throw new IllegalArgumentException(
                    family + " gives kernels " + parameters.size() + " words, and may give " + MAX_PARAMETERS);
        }
    }
}
