package dev.gda.cli.run;

import java.io.IOException;
import java.nio.charset.Charset;

/** Takes the output of ranks. Thread-safe. */
public interface LineSink {
    /** The writer of the launcher's own lines. */
    int LAUNCHER = -1;

    /** Takes whole lines. Only a stream's last line, or a piece of an enormous one, lacks its line feed. */
    void write(int writer, byte[] bytes, int length) throws IOException;

    default void println(String line) throws IOException {
        byte[] bytes = (line + "\n").getBytes(Charset.defaultCharset());
        write(LAUNCHER, bytes, bytes.length);
    }
}
