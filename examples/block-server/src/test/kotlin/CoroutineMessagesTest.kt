package blocks

import dev.gda.api.Settings
import dev.gda.server.Connection
import dev.gda.server.Node
import java.nio.ByteBuffer
import java.time.Duration
import java.util.concurrent.CompletableFuture
import java.util.concurrent.locks.LockSupport
import kotlin.concurrent.thread
import kotlin.random.Random
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.future.await
import kotlinx.coroutines.launch
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.withTimeoutOrNull
import org.junit.jupiter.api.AfterEach
import org.junit.jupiter.api.Assertions.assertEquals
import org.junit.jupiter.api.Assertions.assertNull
import org.junit.jupiter.api.Test

/** No message is lost, repeated or reordered when a coroutine gives up on a receive. */
class CoroutineMessagesTest {
    private val node = Node.open("a secret for this test only", Settings.builder().provider("shm").build())
    private val accepted = CompletableFuture<Connection>()
    private val reader = node.connect(node.listen(Node.address("127.0.0.1:0")) { accepted.complete(it) }).join()
    private val writer = accepted.join()

    @AfterEach fun close() = node.close()

    @Test
    fun withTimeoutOrNullLosesNothing() = runBlocking {
        receiveAll { within(1) { reader.receive().await() }?.let(::number) }
    }

    @Test
    fun withTimeoutOrNullOnAMappedStageLosesNothing() = runBlocking {
        receiveAll { within(1) { reader.receive().thenApply(::number).await() } }
    }

    @Test
    fun aReceiveWithALimitLosesNothingOnAnyDispatcher() =
        runBlocking(Dispatchers.Default) { receiveAll { reader.receive(Duration.ofMillis(1)).await()?.let(::number) } }

    @Test
    fun aCoroutineCancelledAfterItsMessageCameLeavesItToTheNext() = runBlocking {
        val future = reader.receive()
        val waiter = launch(start = CoroutineStart.UNDISPATCHED) { future.await() }
        repeat(2) { writer.send(bytes(it)) }
        // This thread is the dispatcher's only one, so the waiter is resumed but cannot run.
        while (!future.isDone || future.numberOfDependents > 0) Thread.sleep(1)
        waiter.cancel()
        waiter.join()
        repeat(2) { assertEquals(it, number(reader.receive().await())) }
    }

    @Test
    fun cancellingAFutureWhoseMessageWasUsedRepeatsNothing() = runBlocking {
        val future = reader.receive()
        launch { writer.send(bytes(7)) }
        assertEquals(7, number(future.await()))
        future.cancel(true)
        assertNull(reader.receive(Duration.ofMillis(20)).await())
    }

    /**
     * Kotlin itself drops the value of a block whose limit passes just as it returns, so the value leaves by a
     * variable.
     */
    private suspend fun <T> within(millis: Long, block: suspend () -> T): T? {
        var value: T? = null
        withTimeoutOrNull(millis) { value = block() }
        return value
    }

    private suspend fun receiveAll(attempt: suspend () -> Int?) {
        val count = 400
        thread {
            repeat(count) {
                writer.send(bytes(it))
                LockSupport.parkNanos(Random.nextLong(2_000_000))
            }
            writer.close()
        }
        repeat(count) {
            var got = attempt()
            while (got == null) got = attempt()
            assertEquals(it, got)
        }
    }

    private fun bytes(number: Int) = ByteBuffer.allocate(Int.SIZE_BYTES).putInt(number).array()

    private fun number(bytes: ByteArray) = ByteBuffer.wrap(bytes).int
}
