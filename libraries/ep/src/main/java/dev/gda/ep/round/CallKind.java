package dev.gda.ep.round;

/** The collective calls. The kernels know the codes too. */
public enum CallKind {
    DISPATCH(1, "dispatch"),
    REPLAY_KEPT(2, "replay of a kept routing"),
    REPLAY(3, "replay"),
    COMBINE(4, "combine"),
    COMBINE_WEIGHTED(5, "combine with weights"),
    COMBINE_GRADIENTS(6, "combineWeightGradients");

    public final int code;
    private final String description;

    CallKind(int code, String description) {
        this.code = code;
        this.description = description;
    }

    public static String describe(long code) {
        for (CallKind call : values()) {
            if (call.code == code) {
                return call.description;
            }
        }
        return "an unknown call";
    }

    /** Returns whether it takes a slot, and works out where rows go. */
    public boolean routes() {
        return code < REPLAY.code;
    }

    /** Returns whether it brings results back. */
    public boolean combines() {
        return code > REPLAY.code;
    }
}
