package dev.gda.gpu.fabric;

import dev.gda.job.Group;

/** What a kernel waits for, in the words of timeouts and stall reports, which number ranks as the job does. */
final class KernelWait {
    private static final int WHICH_BITS = 56;

    private KernelWait() {}

    /** Takes the {@code waitingFor} of watch.h's report. */
    static String describe(long packed, Group group) {
        return describe(packed >>> WHICH_BITS, packed & ((1L << WHICH_BITS) - 1), group);
    }

    static String describe(long thing, long which, Group group) {
        boolean isRank = Thing.isOfRank(thing) && which >= 0 && which < group.size();
        return Thing.describe(thing, isRank ? group.jobRank((int) which) : which) + " in a kernel";
    }
}
