package dev.gda.gpu.fabric;

/** What a kernel waited for or asked for, in the order of {@code gda::Thing} in watch.h. */
enum Thing {
    RANK("rank %d"),
    SIGNAL("signal %d"),
    COUNTER("counter %d"),
    BARRIER("barrier %d"),
    ROOM("room in the queue to rank %d"),
    COMPLETION("its requests to rank %d"),
    WORD("the word at offset %d"),
    CONDITION("a condition of its own"),
    BITS("a comparison of %d bits"),
    BYTES("a value of %d bytes"),
    MEMBER("rank %d at a barrier");

    private final String form;

    Thing(String form) {
        this.form = form;
    }

    static String describe(long thing, long which) {
        return exists(thing) ? values()[(int) thing].form.formatted(which) : "?";
    }

    static boolean isOfRank(long thing) {
        return exists(thing) && values()[(int) thing].form.contains("rank %d");
    }

    private static boolean exists(long thing) {
        return Long.compareUnsigned(thing, values().length) < 0;
    }
}
