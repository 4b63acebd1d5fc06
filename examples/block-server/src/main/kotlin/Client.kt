package blocks

import dev.gda.api.Access
import dev.gda.server.Connection
import dev.gda.server.Node
import java.lang.foreign.MemorySegment
import java.net.InetSocketAddress
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.NonCancellable
import kotlinx.coroutines.channels.Channel
import kotlinx.coroutines.future.await
import kotlinx.coroutines.launch
import kotlinx.coroutines.withContext

private const val READS_AT_ONCE = 16

suspend fun Node.blockClient(server: InetSocketAddress): BlockClient {
    val connection = connect(server).await()
    return BlockClient(this, connection, decode(connection.receive().await()))
}

/** Reads a server's files with one-sided gets. Any number of coroutines may fetch at once. */
class BlockClient(node: Node, private val connection: Connection, catalogue: List<Entry>) : AutoCloseable {
    private val files = catalogue.associateBy { it.name }
    private val slots = node.allocate(READS_AT_ONCE * BLOCK, Access.NONE)
    private val freeSlots: Channel<Long> = Channel<Long>(READS_AT_ONCE, onUndeliveredElement = ::release)

    val names: Set<String> = files.keys

    init {
        repeat(READS_AT_ONCE) { release(it * BLOCK) }
    }

    /**
     * Fetches the bytes [from] one offset [until] another, or the end of the file. [sink] gets each verified piece with
     * its offset, in any order and on any thread, and must not keep it.
     */
    suspend fun fetch(name: String, from: Long = 0, until: Long? = null, sink: (Long, MemorySegment) -> Unit) {
        val file = requireNotNull(files[name]) { "The server has no file '$name'" }
        connection.importBuffer(file.descriptor).use { remote ->
            val end = until ?: remote.size()
            require(from in 0..end && end <= remote.size()) {
                "'$name' has ${remote.size()} bytes, so no range $from-$end"
            }
            withContext(Dispatchers.Default) {
                for (start in from / BLOCK * BLOCK..<end step BLOCK) {
                    val slot = freeSlots.receive()
                    launch {
                            val bytes = minOf(BLOCK, remote.size() - start)
                            // A get cannot be called off: its slot is busy until the future completes.
                            withContext(NonCancellable) { connection.get(slots, slot, remote, start, bytes).await() }
                            val block = slots.segment().asSlice(slot, bytes)
                            check(checksum(block) == file.checksums[(start / BLOCK).toInt()]) {
                                "Wrong checksum at byte $start of '$name'. Has the file changed?"
                            }
                            val first = maxOf(from, start)
                            sink(first, block.asSlice(first - start, minOf(end, start + bytes) - first))
                        }
                        .invokeOnCompletion { release(slot) }
                }
            }
        }
    }

    private fun release(slot: Long) {
        freeSlots.trySend(slot)
    }

    override fun close() {
        connection.close()
        slots.close()
    }
}
