package blocks

import dev.gda.server.Node
import java.nio.channels.FileChannel
import java.nio.file.Path
import java.nio.file.StandardOpenOption.WRITE
import kotlin.io.path.Path
import kotlin.io.path.createDirectories
import kotlin.io.path.createTempFile
import kotlin.io.path.deleteIfExists
import kotlin.io.path.moveTo
import kotlin.system.exitProcess
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.launch
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.sync.Semaphore
import kotlinx.coroutines.sync.withPermit

private const val USAGE =
    """Usage: block-server serve HOST:PORT FOLDER
       block-server fetch HOST:PORT FOLDER [NAME[:FROM-UNTIL]...]
Both sides need the same secret, in the file that GDA_SECRET_FILE names."""

private const val FILES_AT_ONCE = 8
private val RANGE = Regex("""(.*):(\d+)-(\d+)""")

fun main(args: Array<String>) {
    if (args.size < 3 || args[0] !in listOf("serve", "fetch")) {
        System.err.println(USAGE)
        exitProcess(2)
    }
    try {
        val address = Node.address(args[1])
        val folder = Path(args[2])
        Node.open().use { node ->
            runBlocking {
                if (args[0] == "serve") {
                    println("Serving on port ${node.serve(folder, address).port}")
                    awaitCancellation()
                }
                node.blockClient(address).use { it.saveAll(args.drop(3), folder.createDirectories()) }
            }
        }
    } catch (failure: Exception) {
        System.err.println(failure)
        exitProcess(1)
    }
}

private suspend fun BlockClient.saveAll(requests: List<String>, folder: Path) = coroutineScope {
    val openFiles = Semaphore(FILES_AT_ONCE)
    for (request in requests.ifEmpty { names }) {
        launch { openFiles.withPermit { save(request, folder) } }
    }
}

/** The file appears only once all of it is verified. */
private suspend fun BlockClient.save(request: String, folder: Path) {
    val target = folder.resolve(request)
    require(target.parent == folder) { "'$request' is not the name of a file" }
    val range = RANGE.matchEntire(request)?.takeIf { request !in names }?.groupValues
    val from = range?.get(2)?.toLong() ?: 0
    val part = createTempFile(folder, suffix = ".part")
    try {
        FileChannel.open(part, WRITE).use { file ->
            fetch(range?.get(1) ?: request, from, range?.get(3)?.toLong()) { offset, piece ->
                val bytes = piece.asByteBuffer()
                while (bytes.hasRemaining()) file.write(bytes, offset - from + bytes.position())
            }
            println("$request: ${file.size()} bytes, verified")
        }
        part.moveTo(target, overwrite = true)
    } finally {
        part.deleteIfExists()
    }
}
