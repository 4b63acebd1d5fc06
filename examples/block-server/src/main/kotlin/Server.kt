package blocks

import dev.gda.server.Node
import java.lang.foreign.Arena
import java.net.InetSocketAddress
import java.nio.channels.FileChannel
import java.nio.channels.FileChannel.MapMode.READ_ONLY
import java.nio.file.Path
import kotlin.io.path.isRegularFile
import kotlin.io.path.listDirectoryEntries
import kotlin.io.path.name

/**
 * Exposes the files of [folder] until the node closes, and returns where it listens. A client is told what there is,
 * and reads it without this program taking any further part.
 */
fun Node.serve(folder: Path, address: InetSocketAddress): InetSocketAddress {
    val files = folder.listDirectoryEntries().filter { it.isRegularFile() }.sorted()
    val catalogue = encode(files.map { Entry(it.name, map(it).descriptor(), checksums(it)) })
    return listen(address) { client -> client.send(catalogue) }
}

/** A mapping of its own, since the node would keep the file open for good if it were asked for the segment. */
private fun checksums(path: Path): List<Int> =
    Arena.ofConfined().use { arena ->
        val file = FileChannel.open(path).use { it.map(READ_ONLY, 0, it.size(), arena) }
        (0..<file.byteSize() step BLOCK).map { checksum(file.asSlice(it, minOf(BLOCK, file.byteSize() - it))) }
    }
