package dev.gda.api.wire;

import java.util.zip.CRC32C;

/** The envelope of endpoint and region descriptors: kind, version, provider, the provider's body, and a checksum. */
public enum Descriptor {
    ENDPOINT(0x47444145, "endpoint descriptor"),
    REGION(0x47444152, "region descriptor");

    private static final int VERSION = 2;
    private static final int MAX_BYTES = 64 * 1024;

    private final int magic;
    private final String what;

    Descriptor(int magic, String what) {
        this.magic = magic;
        this.what = what;
    }

    /** Puts the body in its envelope. */
    public byte[] seal(String provider, WireWriter body) {
        WireWriter out = new WireWriter().putInt(magic).putByte(VERSION).putString(provider);
        byte[] contents = out.putBytes(body.toBytes()).toBytes();
        return out.putInt(checksum(contents, contents.length)).toBytes();
    }

    /** Checks the envelope, and returns a reader of the body. */
    public WireReader open(String provider, byte[] descriptor) {
        WireReader in = new WireReader(descriptor, what);
        if (descriptor.length > MAX_BYTES || in.getInt() != magic) {
            throw in.damaged("it is something else");
        }
        int version = in.getByte();
        if (version != VERSION) {
            throw new IllegalArgumentException("This " + what + " has version " + version + ", but this library reads "
                    + VERSION + ". Run the same release of GDA on both sides.");
        }
        String maker = in.getString();
        byte[] body = in.getBytes();
        if (in.getInt() != checksum(descriptor, descriptor.length - Integer.BYTES)) {
            throw in.damaged("its checksum is wrong");
        }
        in.end();
        if (!maker.equals(provider)) {
            throw new IllegalArgumentException("This " + what + " comes from provider " + maker + ", not " + provider
                    + ". Use the same provider on both sides.");
        }
        return new WireReader(body, what);
    }

    private static int checksum(byte[] bytes, int length) {
        CRC32C crc = new CRC32C();
        crc.update(bytes, 0, length);
        return (int) crc.getValue();
    }
}
