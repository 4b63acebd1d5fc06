/*
 * The peer: an 8-byte inline write to an mlx5 ring, with mlx5dv.h's helpers. Like the Java side it checks for room,
 * signals every 128th request and polls that completion. The barrier on each side of the doorbell is rdma-core's.
 */
#include <infiniband/mlx5dv.h>
#include <string.h>

enum { PUTS = 128, DEPTH = 256, BLOCKS = 1024, COMPLETIONS = 512, NUMBER = 0x123 };

static struct {
    char *ring;
    struct mlx5_cqe64 *completions;
    volatile uint32_t *record, *consumed;
    volatile uint64_t *doorbell;
    uint32_t number, mask, depth, producer, completed, signalled, consumer;
} queue;

#define COMPILER_BARRIER asm volatile("" ::: "memory")

void start(char *ring, void *record, void *doorbell, void *completions, void *consumed) {
    queue = (typeof(queue)) {ring, completions, record, consumed, doorbell, NUMBER, BLOCKS - 1, DEPTH};
}

static int poll_one(void) {
    struct mlx5_cqe64 *entry = &queue.completions[queue.consumer % COMPLETIONS];
    COMPILER_BARRIER;
    if (mlx5dv_get_cqe_opcode(entry) != MLX5_CQE_REQ || mlx5dv_get_cqe_owner(entry) != queue.consumer / COMPLETIONS % 2)
        return 0;
    COMPILER_BARRIER;
    queue.completed += (uint16_t) (be16toh(entry->wqe_counter) + 1 - queue.completed);
    *queue.consumed = htobe32(++queue.consumer & 0xffffff);
    return 1;
}

static inline void put(uint64_t value, uint64_t address, uint32_t key, int ring) {
    while (queue.producer - queue.completed >= queue.depth) poll_one();
    struct mlx5_wqe_ctrl_seg *control = (void *) (queue.ring + (queue.producer & queue.mask) * MLX5_SEND_WQE_BB);
    struct mlx5_wqe_raddr_seg *remote = (void *) (control + 1);
    struct mlx5_wqe_inl_data_seg *data = (void *) (remote + 1);
    uint8_t flags = 0;
    if (queue.producer + 1 - queue.signalled >= queue.depth / 2) {
        flags = MLX5_WQE_CTRL_CQ_UPDATE;
        queue.signalled = queue.producer + 1;
    }
    mlx5dv_set_ctrl_seg(control, queue.producer, MLX5_OPCODE_RDMA_WRITE, 0, queue.number, flags, 3, 0, 0);
    *remote = (struct mlx5_wqe_raddr_seg) {htobe64(address), htobe32(key), 0};
    data->byte_count = htobe32(MLX5_INLINE_SEG | sizeof value);
    memcpy(data + 1, &value, sizeof value);
    queue.producer++;
    if (ring) {
        COMPILER_BARRIER;
        *queue.record = htobe32(queue.producer & 0xffff);
        asm volatile("sfence" ::: "memory");
        uint64_t first;
        memcpy(&first, control, sizeof first);
        *queue.doorbell = first;
        asm volatile("sfence" ::: "memory");
    }
}

/* Plays the NIC for the last request, and waits for it. */
static int finish(void) {
    struct mlx5_cqe64 *entry = &queue.completions[queue.consumer % COMPLETIONS];
    entry->sop_drop_qpn = htobe32(NUMBER);
    entry->wqe_counter = htobe16(queue.producer - 1);
    entry->op_own = queue.consumer / COMPLETIONS % 2;
    while (queue.completed != queue.producer) poll_one();
    return queue.completed;
}

int singly(uint64_t address, uint32_t key) {
    for (int i = 0; i < PUTS; i++) put(i, address + 8 * i, key, 1);
    return finish();
}

int batched(uint64_t address, uint32_t key) {
    for (int first = 0; first < PUTS; first += 32) {
        for (int i = first; i < first + 31; i++) put(i, address + 8 * i, key, 0);
        put(first + 31, address + 8 * (first + 31), key, 1);
    }
    return finish();
}
