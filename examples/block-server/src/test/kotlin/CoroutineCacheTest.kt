package blocks

import dev.gda.api.Access
import dev.gda.api.Settings
import dev.gda.server.BufferClosedException
import dev.gda.server.Node
import dev.gda.server.NodeCounter
import dev.gda.server.Transfer
import java.time.Duration
import kotlinx.coroutines.future.await
import kotlinx.coroutines.future.future
import kotlinx.coroutines.runBlocking
import org.assertj.core.api.Assertions.assertThat
import org.junit.jupiter.api.Test

/** Requests, lists and eviction, as a cache in Kotlin uses them. */
class CoroutineCacheTest {
    private fun open() = Node.open("a secret for these tests only", Settings.builder().provider("shm").build())

    @Test
    fun aLookUpAFetchAndAMiss(): Unit = runBlocking {
        open().use { server ->
            open().use { client ->
                val entry = server.allocate(8, setOf(Access.READ)).apply { segment().setString(0, "ab..cd.") }
                val address =
                    server.listen(Node.address("127.0.0.1:0")) { it.onRequest { future { entry.descriptor() } } }
                val peer = client.connectShared(address).await()
                val remote = peer.importBuffer(peer.request(ByteArray(0), Duration.ofMinutes(1)).await())
                val local = client.allocate(8, Access.NONE)

                peer.get(local, remote, Transfer.pages(2, intArrayOf(0, 1), intArrayOf(2, 0))).await()
                entry.close()
                val miss = runCatching { peer.get(ByteArray(8), remote, 0).await() }

                assertThat(local.segment().getString(0)).isEqualTo("cdab")
                assertThat(miss.exceptionOrNull()).isInstanceOf(BufferClosedException::class.java)
                assertThat(peer.counters()[NodeCounter.GETS]).isEqualTo(1)
            }
        }
    }
}
