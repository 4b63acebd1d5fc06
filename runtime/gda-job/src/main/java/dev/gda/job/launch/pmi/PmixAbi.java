package dev.gda.job.launch.pmi;

/** The numbers of {@code pmix_common.h} that the binding uses. A test checks each against the header. */
final class PmixAbi {
    static final String JOB_SIZE = "pmix.job.size";
    static final String COLLECT_DATA = "pmix.collect";

    private PmixAbi() {}

    /** With the prefix {@code PMIX_}. */
    static final class Constants {
        static final int SUCCESS = 0;
        static final long RANK_WILDCARD = 0xfffffffeL;
        static final int GLOBAL = 3;
        static final short BOOL = 1;
        static final short STRING = 3;
        static final short UINT32 = 14;

        private Constants() {}
    }

    /** {@code pmix_proc_t}. */
    static final class Proc {
        static final long RANK = 256;
        static final long SIZE = 260;

        private Proc() {}
    }

    /** {@code pmix_value_t}. */
    static final class Value {
        static final long TYPE = 0;
        static final long DATA = 8;
        static final long SIZE = 32;

        private Value() {}
    }

    /** {@code pmix_info_t}. */
    static final class Directive {
        static final long KEY = 0;
        static final long VALUE = 520;
        static final long SIZE = 552;

        private Directive() {}
    }
}
