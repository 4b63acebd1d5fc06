package dev.gda.mlx5;

import dev.gda.api.GdaException;
import dev.gda.api.GpuMemory;
import dev.gda.mlx5.DevxCommand.Cq;
import dev.gda.mlx5.DevxCommand.Qp;
import dev.gda.mlx5.Mlx5Dv.Obj;
import dev.gda.mlx5.Mlx5Dv.Uar;
import dev.gda.mlx5.Mlx5Dv.UmemIn;
import dev.gda.rdmacore.Field;
import dev.gda.rdmacore.Ibv;
import dev.gda.rdmacore.RdmaContext;
import dev.gda.rdmacore.RdmaLibrary;
import dev.gda.rdmacore.RingBuilder;
import dev.gda.ring.Ring;
import dev.gda.ring.RingSizes;
import dev.gda.ring.Rings;
import java.lang.foreign.MemorySegment;
import java.util.Map;
import java.util.function.LongFunction;

/**
 * Makes a queue pair whose send ring and completions lie in GPU memory. That takes commands to the firmware (DevX), since
 * libmlx5 writes its own completion rings with the CPU. It has no receive queue: those rings are only shapes.
 */
record DevxRings(RdmaContext context, RdmaLibrary vendor, RingBuilder builder, LongFunction<GpuMemory> onGpu) {
    private static final String PREFIX = "mlx5dv_devx_";
    private static final int ENTRY = 64;
    private static final int PAGE = 4096;
    private static final int NO_RECEIVE_QUEUE = 3;

    /** {@code MLX5DV_UAR_ALLOC_TYPE_NC_DEDICATED}, which older libraries refuse. */
    private static final long UNCACHED_UAR = 1L << 31;

    // In the page of doorbell records, which starts with the queue pair's.
    private static final int COMPLETIONS_RECORD = 64;
    private static final int UNUSED_RECORD = 128;

    /** The one member of an {@code mlx5dv_devx_umem}, and the result of {@code query_eqn}. */
    private static final Field NUMBER = new Field(0, 4);

    private record Made(long object, int number) {}

    Rings make(RingSizes sizes) {
        if (!vendor.has(PREFIX + "umem_reg_ex")) {
            throw new GdaException("This libmlx5 cannot put rings in GPU memory. Install rdma-core 35 or later, or set"
                    + " GDA_GPU_DIRECT_RINGS=host.");
        }
        long uar = builder.doorbell("UAR", this::allocateUar, page -> call("free_uar", page));
        MemorySegment records = builder.shape(PAGE);
        long recordsId = keep(call("umem_reg", context.context(), records.address(), PAGE, Ibv.ACCESS_LOCAL_WRITE));

        MemorySegment completions = neverWritten(sizes.requests() + 1);
        GpuMemory completionsOnGpu = onGpu.apply(completions.byteSize());
        MemorySegment eventQueue = builder.struct();
        RingBuilder.require(
                call("query_eqn", context.context(), 0, eventQueue.address()),
                "find an event queue of " + context.name());
        Made queue = create(
                "a completion queue in GPU memory",
                new DevxCommand(DevxCommand.CREATE_CQ)
                        .set(Cq.UMEM_VALID, 1)
                        .set(Cq.UMEM_ID, register(completionsOnGpu))
                        .set(Cq.LOG_SIZE, DevxQueuePair.log2(completions.byteSize() / ENTRY))
                        .set(Cq.DBR_UMEM_VALID, 1)
                        .set(Cq.DBR_UMEM_ID, recordsId)
                        .set(Cq.DBR_OFFSET, COMPLETIONS_RECORD)
                        .set(Cq.UAR_PAGE, Uar.PAGE_ID.read(uar))
                        .set(Cq.EVENT_QUEUE, NUMBER.get(eventQueue)));

        MemorySegment send = entries(sizes.sendEntries());
        GpuMemory sendOnGpu = onGpu.apply(send.byteSize());
        Made pair = create(
                "a queue pair in GPU memory",
                new DevxCommand(DevxCommand.CREATE_QP)
                        .set(Qp.UMEM_VALID, 1)
                        .set(Qp.UMEM_ID, register(sendOnGpu))
                        .set(Qp.LOG_SQ_SIZE, DevxQueuePair.log2(send.byteSize() / ENTRY))
                        .set(Qp.DBR_UMEM_VALID, 1)
                        .set(Qp.DBR_UMEM_ID, recordsId)
                        .set(Qp.UAR_PAGE, Uar.PAGE_ID.read(uar))
                        .set(Qp.PM_STATE, DevxQueuePair.MIGRATED)
                        .set(Qp.PD, domainNumber())
                        .set(Qp.CQN_SND, queue.number)
                        .set(Qp.CQN_RCV, queue.number)
                        .set(Qp.RQ_TYPE, NO_RECEIVE_QUEUE));

        MemorySegment none = MemorySegment.NULL;
        MemorySegment doorbell = builder.view(Uar.REG_ADDR.read(uar), Long.BYTES);
        MemorySegment sendRecord = records.asSlice((long) Mlx5Dv.MLX5_SND_DBR * Integer.BYTES, Integer.BYTES);
        MemorySegment completionsRecord = records.asSlice(COMPLETIONS_RECORD, Integer.BYTES);
        MemorySegment unused = records.asSlice(UNUSED_RECORD, Integer.BYTES);
        return builder.build(
                context.prepare(pair.object, pair.number, new DevxQueuePair(context, vendor, pair.number)),
                new Ring(send, ENTRY, pair.number, doorbell, sendRecord, 0, sendOnGpu.address()),
                new Ring(completions, ENTRY, queue.number, none, completionsRecord, 0, completionsOnGpu.address()),
                new Ring(entries(sizes.receives() + 1), ENTRY, pair.number, none, unused, 0),
                new Ring(neverWritten(sizes.receives() + 1), ENTRY, queue.number, none, unused, 0),
                none,
                Map.of());
    }

    private RdmaLibrary.Result allocateUar() {
        RdmaLibrary.Result uncached = call("alloc_uar", context.context(), UNCACHED_UAR);
        return uncached.value() != 0 ? uncached : call("alloc_uar", context.context(), Mlx5Dv.MLX5DV_UAR_ALLOC_TYPE_BF);
    }

    /** Returns a power of two of entries, on whole pages. */
    private MemorySegment entries(int least) {
        return builder.shape(Math.max(PAGE, Long.highestOneBit(2L * least - 1) * ENTRY));
    }

    private MemorySegment neverWritten(int least) {
        return entries(least).fill((byte) -1);
    }

    /** By its dma-buf, or else as peer memory. */
    private long register(GpuMemory ring) {
        if (ring.dmaBuf() != GpuMemory.NO_DMA_BUF) {
            MemorySegment attributes = builder.struct();
            UmemIn.ADDR.set(attributes, ring.dmaBufOffset());
            UmemIn.SIZE.set(attributes, ring.size());
            UmemIn.ACCESS.set(attributes, Ibv.ACCESS_LOCAL_WRITE);
            UmemIn.PGSZ_BITMAP.set(attributes, -PAGE);
            UmemIn.COMP_MASK.set(attributes, Mlx5Dv.MLX5DV_UMEM_MASK_DMABUF);
            UmemIn.DMABUF_FD.set(attributes, ring.dmaBuf());
            RdmaLibrary.Result made = call("umem_reg_ex", context.context(), attributes.address());
            if (made.value() != 0) {
                return keep(made);
            }
        }
        return keep(call("umem_reg", context.context(), ring.address(), ring.size(), Ibv.ACCESS_LOCAL_WRITE));
    }

    /** Returns the number of registered memory. */
    private long keep(RdmaLibrary.Result registered) {
        long memory = context.created(registered, "a ring (GDA_GPU_DIRECT_RINGS=gpu takes DevX and GPUDirect)");
        return NUMBER.read(builder.add(memory, made -> context.destroyed(call("umem_dereg", made), "a ring")));
    }

    private Made create(String what, DevxCommand command) {
        RdmaLibrary.Result result = command.sendTo(context.context(), vendor, PREFIX + "obj_create");
        long object = context.created(result, what + command.refusal());
        builder.add(object, made -> context.destroyed(call("obj_destroy", made), what));
        return new Made(object, command.answer(DevxCommand.NUMBER));
    }

    private long domainNumber() {
        return Mlx5Dv.Pd.PDN.get(Mlx5Dv.reveal(
                vendor, builder.scratch(), context.domain(), Mlx5Dv.MLX5DV_OBJ_PD, Obj.PD__IN, Obj.PD__OUT));
    }

    private RdmaLibrary.Result call(String function, long... arguments) {
        return vendor.call(PREFIX + function, arguments);
    }
}
