package dev.gda.job.launch;

import dev.gda.api.GdaException;
import java.util.Map;

/** A launcher's environment variables. An empty one counts as not set. */
record Variables(Map<String, String> values) {
    boolean has(String name) {
        return !text(name).isEmpty();
    }

    String text(String name) {
        return values.getOrDefault(name, "").strip();
    }

    long number(String name, long otherwise) {
        return number(name, otherwise, Long.MAX_VALUE);
    }

    long number(String name, long otherwise, long most) {
        if (!has(name)) {
            return otherwise;
        }
        if (!text(name).matches("[0-9]{1,18}") || Long.parseLong(text(name)) > most) {
            throw new GdaException("Cannot join the job: " + name + " is '" + text(name) + "'. Give a whole number"
                    + (most == Long.MAX_VALUE ? "" : " up to " + most) + ", or set GDA_SIZE=1 to run alone.");
        }
        return Long.parseLong(text(name));
    }
}
