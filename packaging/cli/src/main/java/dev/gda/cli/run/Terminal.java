package dev.gda.cli.run;

import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;

/** The launcher's standard output and error. They share a lock, since they often lead to the same place. */
public final class Terminal {
    private final LineSink out;
    private final LineSink err;

    public Terminal() {
        this(new FileOutputStream(FileDescriptor.out), new FileOutputStream(FileDescriptor.err));
    }

    Terminal(OutputStream out, OutputStream err) {
        this.out = new Stream(out);
        this.err = new Stream(err);
    }

    public LineSink out() {
        return out;
    }

    public LineSink err() {
        return err;
    }

    private final class Stream implements LineSink {
        private final OutputStream target;
        private boolean inLine;
        private int lastWriter;

        Stream(OutputStream target) {
            this.target = target;
        }

        @Override
        public void write(int writer, byte[] bytes, int length) throws IOException {
            synchronized (Terminal.this) {
                if (inLine && writer != lastWriter) {
                    target.write('\n');
                }
                target.write(bytes, 0, length);
                inLine = bytes[length - 1] != '\n';
                lastWriter = writer;
            }
        }
    }
}
