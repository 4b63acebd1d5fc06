package blocks

import dev.gda.server.LocalBuffer
import dev.gda.server.Node
import java.net.InetSocketAddress
import java.nio.file.Path
import kotlin.io.path.isRegularFile
import kotlin.io.path.listDirectoryEntries
import kotlin.io.path.name

/**
 * Exposes the files of [folder] until the node closes, and returns where it listens. A client is told what there is,
 * and reads it without this program taking any further part.
 */
fun Node.serve(folder: Path, address: InetSocketAddress): InetSocketAddress {
    val files = folder.listDirectoryEntries().filter { it.isRegularFile() }.sorted().map { Served(it.name, map(it)) }
    return listen(address) { client ->
        client.send(encode(files.map { Entry(it.name, client.describe(it.buffer), it.checksums) }))
    }
}

private class Served(val name: String, val buffer: LocalBuffer) {
    val checksums: List<Int> =
        buffer.segment().let { file ->
            (0..<file.byteSize() step BLOCK).map { checksum(file.asSlice(it, minOf(BLOCK, file.byteSize() - it))) }
        }
}
