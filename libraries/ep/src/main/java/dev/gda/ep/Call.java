package dev.gda.ep;

import java.util.Locale;

/** The collective calls. The kernels know the codes too. */
enum Call {
    DISPATCH(1),
    REPLAY(2),
    COMBINE(3);

    final int code;

    Call(int code) {
        this.code = code;
    }

    static String describe(long code) {
        for (Call call : values()) {
            if (call.code == code) {
                return call.name().toLowerCase(Locale.ROOT);
            }
        }
        return "an unknown call";
    }
}
