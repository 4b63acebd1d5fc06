package dev.gda.ep.round;

import java.util.Locale;

/** The collective calls. The kernels know the codes too. */
public enum CallKind {
    DISPATCH(1),
    REPLAY(2),
    COMBINE(3);

    public final int code;

    CallKind(int code) {
        this.code = code;
    }

    public static String describe(long code) {
        for (CallKind call : values()) {
            if (call.code == code) {
                return call.name().toLowerCase(Locale.ROOT);
            }
        }
        return "an unknown call";
    }
}
