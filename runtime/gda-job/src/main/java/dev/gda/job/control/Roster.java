package dev.gda.job.control;

import dev.gda.api.Settings;
import dev.gda.api.os.Networks;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.link.Addresses;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;

/**
 * Who is in a job.
 *
 * @param id tells this job from earlier ones of the same launch
 * @param contacts by rank
 */
record Roster(long id, List<Contact> contacts) {
    /**
     * One rank.
     *
     * @param host equal for ranks that can share memory
     * @param address where it accepts control links
     */
    record Contact(String host, InetSocketAddress address) {
        static Contact read(WireReader in) {
            return new Contact(in.getString(), Addresses.read(in));
        }

        void write(WireWriter out) {
            Addresses.write(out.putString(host), address);
        }
    }

    /** Returns the settings for a rank's devices, which keep to the network that the ranks met on. */
    Settings settings(int rank, Settings base) {
        boolean oneHost = contacts.stream().map(Contact::host).distinct().count() == 1;
        return Networks.on(
                base,
                oneHost
                        ? InetAddress.getLoopbackAddress()
                        : contacts.get(rank).address().getAddress());
    }

    static Roster read(WireReader in, int size) {
        long id = in.getLong();
        List<Contact> contacts = new ArrayList<>();
        for (int rank = 0; rank < size; rank++) {
            contacts.add(Contact.read(in));
        }
        in.end();
        return new Roster(id, List.copyOf(contacts));
    }

    void write(WireWriter out) {
        out.putLong(id);
        contacts.forEach(contact -> contact.write(out));
    }
}
