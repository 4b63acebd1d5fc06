package dev.gda.job.launch.pmi;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.gda.api.GdaException;
import dev.gda.api.os.Libc;
import dev.gda.link.Addresses;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.time.Duration;
import java.util.Base64;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.Callable;

/**
 * A client of the PMI-1 wire protocol, which the mpiexec of MPICH and of Intel MPI speak, and Slurm's pmi2 plug-in. Each
 * request and each reply is one line of {@code name=value} words. The launcher closes the session at its end.
 */
public final class Pmi implements KeyValueStore {
    private static final int LONGEST_LINE = 4096;
    private static final int MSG_NOSIGNAL = 0x4000;

    private final Transport transport;
    private final String source;
    private final Duration limit;
    private String unread = "";
    private String store = "";
    private int rank;
    private int size;

    private Pmi(Transport transport, String source, Duration limit) {
        this.transport = transport;
        this.source = source;
        this.limit = limit;
    }

    /** Uses the socket that this process inherited. */
    public static Pmi overDescriptor(int descriptor, int rank, int size, Duration limit) {
        Pmi pmi = new Pmi(new Inherited(descriptor), "PMI_FD " + descriptor, limit);
        pmi.rank = rank;
        pmi.size = size;
        return pmi.start();
    }

    /** Connects to the launcher, which tells the process with this id its rank and the job's size. */
    public static Pmi overPort(InetSocketAddress launcher, int id, Duration limit) {
        Socket socket = new Socket();
        Pmi pmi = new Pmi(new Connected(socket), "PMI_PORT " + Addresses.format(launcher), limit);
        return pmi.await("initack", "the launcher to answer", () -> {
                    socket.connect(Addresses.resolve(launcher));
                    pmi.transport.write("cmd=initack pmiid=" + id + "\n");
                    pmi.reply("initack");
                    pmi.size = Integer.parseInt(pmi.field(pmi.reply("set"), "size"));
                    pmi.rank = Integer.parseInt(pmi.field(pmi.reply("set"), "rank"));
                    pmi.reply("set"); // the debug level
                    return pmi;
                })
                .start();
    }

    @Override
    public int rank() {
        return rank;
    }

    @Override
    public int size() {
        return size;
    }

    /** A value may hold neither a space nor an equals sign, and all ranks share one set of keys. */
    @Override
    public void put(String key, byte[] value) {
        String text = Base64.getUrlEncoder().withoutPadding().encodeToString(value);
        request("put", " kvsname=" + store + " key=" + key + "." + rank + " value=" + text, "put_result");
    }

    @Override
    public void fence() {
        request("barrier_in", "", "barrier_out");
    }

    @Override
    public byte[] get(int owner, String key) {
        Map<String, String> reply = request("get", " kvsname=" + store + " key=" + key + "." + owner, "get_result");
        return Base64.getUrlDecoder().decode(field(reply, "value"));
    }

    @Override
    public void finish() {
        request("finalize", "", "finalize_ack");
        transport.close();
    }

    private Pmi start() {
        request("init", " pmi_version=1 pmi_subversion=1", "response_to_init");
        store = field(request("get_my_kvsname", "", "my_kvsname"), "kvsname");
        return this;
    }

    private Map<String, String> request(String command, String arguments, String answer) {
        return await(
                command, command.equals("barrier_in") ? "the other ranks to join" : "the launcher to answer", () -> {
                    transport.write("cmd=" + command + arguments + "\n");
                    return reply(answer);
                });
    }

    private <T> T await(String command, String what, Callable<T> call) {
        return BlockingCalls.await("PMI's " + command, what, limit, () -> {
            try {
                return call.call();
            } catch (IOException | NumberFormatException e) {
                throw cannotJoin(String.valueOf(e.getMessage()));
            }
        });
    }

    private Map<String, String> reply(String command) throws IOException {
        while (unread.indexOf('\n') < 0) {
            String more = unread.length() < LONGEST_LINE ? transport.read() : "\n";
            if (more.isEmpty()) {
                throw new IOException("it closed the connection");
            }
            unread += more;
        }
        String line = unread.substring(0, unread.indexOf('\n'));
        unread = unread.substring(line.length() + 1);
        Map<String, String> fields = new HashMap<>();
        for (String word : line.split(" +", -1)) {
            String[] pair = word.split("=", 2);
            fields.putIfAbsent(pair[0], pair.length == 2 ? pair[1] : "");
        }
        if (!command.equals(fields.get("cmd"))
                || !fields.getOrDefault("rc", "0").equals("0")) {
            throw new IOException("it answered '" + line + "' in place of " + command);
        }
        return fields;
    }

    private String field(Map<String, String> reply, String name) {
        String value = reply.get(name);
        if (value == null) {
            throw cannotJoin("its " + reply.get("cmd") + " has no " + name);
        }
        return value;
    }

    private GdaException cannotJoin(String why) {
        return new GdaException("Cannot join the job through the launcher's " + source + ": " + why
                + ". Only the one program that the launcher starts for a rank can use it. Set GDA_RENDEZVOUS,"
                + " GDA_SECRET_FILE, GDA_RANK and GDA_SIZE to do without, or GDA_SIZE=1 to run alone.");
    }

    private interface Transport {
        void write(String line) throws IOException;

        /** Returns what has come, once anything has; or nothing at the end. */
        String read() throws IOException;

        void close();
    }

    private record Connected(Socket socket) implements Transport {
        @Override
        public void write(String line) throws IOException {
            socket.getOutputStream().write(line.getBytes(ISO_8859_1));
        }

        @Override
        public String read() throws IOException {
            byte[] bytes = new byte[LONGEST_LINE];
            return new String(bytes, 0, Math.max(0, socket.getInputStream().read(bytes)), ISO_8859_1);
        }

        @Override
        public void close() {
            try {
                socket.close();
            } catch (IOException ignored) {
                // The launcher has closed its end.
            }
        }
    }

    /** Socket calls, so that a number left over from a parent process cannot write to one of this one's files. */
    private record Inherited(int descriptor) implements Transport {
        @Override
        public void write(String line) throws IOException {
            try (Arena arena = Arena.ofConfined()) {
                MemorySegment bytes = arena.allocateFrom(JAVA_BYTE, line.getBytes(ISO_8859_1));
                while (bytes.byteSize() > 0) {
                    bytes = bytes.asSlice(call("send", bytes, MSG_NOSIGNAL));
                }
            }
        }

        @Override
        public String read() throws IOException {
            try (Arena arena = Arena.ofConfined()) {
                MemorySegment bytes = arena.allocate(LONGEST_LINE);
                return new String(bytes.asSlice(0, call("recv", bytes, 0)).toArray(JAVA_BYTE), ISO_8859_1);
            }
        }

        /** Stays open, so that nothing else gets the number that the environment still names. */
        @Override
        public void close() {}

        private long call(String function, MemorySegment bytes, int flags) throws IOException {
            long result;
            do {
                result = Libc.callLong(function, descriptor, bytes.address(), bytes.byteSize(), flags);
            } while (result == -Libc.EINTR);
            if (result < 0) {
                throw new IOException(Libc.describe(result));
            }
            return result;
        }
    }
}
