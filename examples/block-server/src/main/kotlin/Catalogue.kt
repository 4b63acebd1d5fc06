package blocks

import java.io.ByteArrayOutputStream
import java.io.DataInputStream
import java.io.DataOutputStream
import java.lang.foreign.MemorySegment
import java.util.zip.CRC32C

/** Each block of a file has a checksum. */
const val BLOCK = 256L * 1024

/** What the server tells a client about one file. */
class Entry(val name: String, val descriptor: ByteArray, val checksums: List<Int>)

fun checksum(block: MemorySegment): Int = CRC32C().apply { update(block.asByteBuffer()) }.value.toInt()

fun encode(entries: List<Entry>): ByteArray {
    val bytes = ByteArrayOutputStream()
    with(DataOutputStream(bytes)) {
        writeInt(entries.size)
        for (entry in entries) {
            writeUTF(entry.name)
            writeInt(entry.descriptor.size)
            write(entry.descriptor)
            writeInt(entry.checksums.size)
            entry.checksums.forEach(::writeInt)
        }
    }
    return bytes.toByteArray()
}

fun decode(message: ByteArray): List<Entry> =
    with(DataInputStream(message.inputStream())) {
        List(readInt()) { Entry(readUTF(), readNBytes(readInt()), List(readInt()) { readInt() }) }
    }
