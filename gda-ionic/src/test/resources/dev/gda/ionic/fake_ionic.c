/*
 * A stand-in for AMD's libionic. Upstream's header, where there is one, checks the calls that upstream has. It lacks the
 * structs, so their members are listed here in their order, and the compiler finds the offsets.
 */
#include <stdbool.h>
#include FAKE_UPSTREAM_HEADER

struct doorbells { void *page; uint64_t *registers; uint8_t send_type, receive_type, completion_type; };
struct queue { void *memory; size_t bytes; uint64_t doorbell; uint16_t mask; uint8_t depth_log2, stride_log2; };
struct queues { struct queue receive, send; };
struct cq_attr { uint32_t mask, flags; };

struct scatter { __be64 address; __be32 bytes, key; };
struct __attribute__((packed)) request {
    uint64_t slot;
    uint8_t opcode, entries, unused, flags;
    __be32 immediate;
    __be64 address;
    __be32 key;
    union __attribute__((packed)) {
        struct __attribute__((packed)) { __be32 bytes; struct scatter data; };
        struct __attribute__((packed)) { __be64 value, expected; __be32 result_key; __be64 result; };
    };
};

enum { RECEIVE = 1, COMPLETION, SEND };
enum { PIPELINE = 1, SEND_IN_HOST = 1, RECEIVE_IN_HOST = 2, FIRST_CQ = 0x700 };

long ignore_collapse, collapsed_rings, completion_queues, last_queue_pair, firmware = 2;

/* All queues of a type share a doorbell, so a poller would miss stores. The NIC follows the colours, and tests read these. */
long registers[4];

/* Where a domain's rings go is kept in a field of its context that nothing else uses. */
static int place(struct ibv_pd *pd, int ring, bool in_nic) {
    LOCKED;
    STEP(fail_errno);
    if (!in_nic) pd->context->num_comp_vectors |= ring;
    return 0;
}

int ionic_dv_pd_set_sqcmb(struct ibv_pd *pd, bool on, bool express, bool must) { return place(pd, SEND_IN_HOST, on || express || must); }
int ionic_dv_pd_set_rqcmb(struct ibv_pd *pd, bool on, bool express, bool must) { return place(pd, RECEIVE_IN_HOST, on || express || must); }
uint8_t ionic_dv_qp_get_udma_idx(struct ibv_qp *qp) { return PIPELINE; }

int ionic_dv_get_ctx(struct doorbells *out, struct ibv_context *context) {
    LOCKED;
    STEP(fail_errno);
    *out = (struct doorbells) {NULL, hide_doorbell ? NULL : (uint64_t *) registers, SEND, RECEIVE, COMPLETION};
    return 0;
}

/* A parent domain's allocator gives the ring. The real library reads it with the CPU, when it destroys a queue. */
static struct ring ring_in(struct ibv_pd *pd, struct ring ring) {
    struct ibv_parent_domain_init_attr *parent = pd ? &((struct fake_pd *) pd)->parent : NULL;
    char *given = parent && parent->alloc ? parent->alloc(pd, NULL, ring.depth * ring.stride, 4096, 0) : IBV_ALLOCATOR_USE_DEFAULT;
    if (given == IBV_ALLOCATOR_USE_DEFAULT) return ring;
    if (*given) misuse();
    parent->free(pd, NULL, given, 0); /* early, but the caller's memory must outlive the queue anyway */
    return ring.memory = given, ring;
}

static struct queue describe(struct ring *ring) {
    return (struct queue) {ring->memory, ring->depth * ring->stride, (uint64_t) ring->number << 24, ring->depth - 1,
                           __builtin_ctz(ring->depth), __builtin_ctz(ring->stride)};
}

int ionic_dv_get_qp(struct queues *out, struct ibv_qp *pair) {
    LOCKED;
    STEP(fail_errno);
    if (pair->context->num_comp_vectors != (SEND_IN_HOST | RECEIVE_IN_HOST)) return misuse();
    struct ibv_qp_cap *cap = &((struct fake_qp *) pair)->cap;
    unsigned number = last_queue_pair = pair->qp_num;
    struct direct *qp = serve(pair, ring_in(pair->pd, new_ring(cap->max_send_wr < 64 ? 64 : cap->max_send_wr + 1, 64, number)),
                              ring_in(pair->pd, new_ring(cap->max_recv_wr < 64 ? 64 : cap->max_recv_wr + 1, 64, number)), NULL);
    *out = (struct queues) {describe(&qp->receive), describe(&qp->send)};
    return 0;
}

int ionic_dv_get_cq(struct queue *out, struct ibv_cq *cq, uint8_t pipeline) {
    LOCKED;
    STEP(fail_errno);
    if (pipeline != PIPELINE) return misuse();
    if (!cq->cq_context) keep_ring(cq, ring_in(((struct fake_cq *) cq)->parent, new_ring(cq->cqe + 101, 32, FIRST_CQ + completion_queues++)));
    *out = describe(cq->cq_context);
    return 0;
}

struct ibv_cq_ex *ionic_dv_create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr, struct cq_attr *own) {
    LOCKED;
    if (own->mask != 1 || own->flags != 1) return misuse(), NULL;
    struct ibv_cq *cq = (void *) create_cq_ex(context, attr);
    if (cq && !ignore_collapse) keep_ring(cq, ring_in(attr->parent_domain, new_ring(1, 32, FIRST_CQ + completion_queues++))), collapsed_rings++;
    return (void *) cq;
}

static struct ibv_sge buffer_of(struct request *entry) {
    return (struct ibv_sge) {be64toh(entry->data.address), be32toh(entry->data.bytes), be32toh(entry->data.key)};
}

static int next_receive(struct direct *qp, struct ibv_sge *buffer) {
    struct request *entry = (void *) present(&qp->receive);
    if (!registers[RECEIVE] || !__atomic_load_n((uint32_t *) entry + 10, __ATOMIC_ACQUIRE)) return 0;
    *buffer = buffer_of(entry);
    return 1;
}

static int next_request(struct direct *qp, struct ibv_send_wr *wr) {
    static const uint8_t opcodes[][7] = {
        [1] = {[IBV_WR_RDMA_WRITE] = 4, [IBV_WR_SEND_WITH_IMM] = 2, [IBV_WR_RDMA_READ] = 3, [IBV_WR_ATOMIC_CMP_AND_SWP] = 6, 7},
        [2] = {[IBV_WR_RDMA_WRITE] = 0x21, [IBV_WR_SEND_WITH_IMM] = 0x60, [IBV_WR_RDMA_READ] = 2, [IBV_WR_ATOMIC_CMP_AND_SWP] = 4, 5}};
    struct request *entry = (void *) present(&qp->send);
    if (!registers[SEND] || !(__atomic_load_n(&entry->flags, __ATOMIC_ACQUIRE) & 0x10)) return 0;
    const uint8_t *known = memchr(opcodes[firmware], entry->opcode, sizeof *opcodes);
    if (!known) misuse();
    wr->opcode = known ? known - opcodes[firmware] : IBV_WR_RDMA_WRITE;
    wr->imm_data = entry->immediate, wr->wr.rdma.remote_addr = be64toh(entry->address), wr->wr.rdma.rkey = be32toh(entry->key);
    if (wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || wr->opcode == IBV_WR_ATOMIC_CMP_AND_SWP) {
        set_operands(wr, be64toh(entry->address), be32toh(entry->key), be64toh(entry->value), be64toh(entry->expected));
        __be32 key = firmware == 1 ? ((__be32 *) present(&qp->send))[15] : entry->result_key;
        *wr->sg_list = (struct ibv_sge) {be64toh(entry->result), 8, be32toh(key)};
    } else if (entry->flags & 0x04) {
        set_inline(wr, present(&qp->send) + 32, be32toh(entry->bytes));
    } else if (entry->entries) {
        *wr->sg_list = buffer_of(entry);
    }
    if (entry->flags & 0x08) wr->send_flags |= IBV_SEND_SIGNALED;
    wr->wr_id = ++qp->send.position;
    return 1;
}

static void report(struct direct *qp, struct ring *completions, struct ibv_wc *wc, int received) {
    __be32 *entry = (void *) present(completions);
    entry[1] = htobe32(wc->wr_id), entry[2] = htobe32(2 << 24), entry[5] = wc->imm_data;
    entry[6] = htobe32(wc->status ? 11 : wc->byte_len);
    uint32_t last = qp->pair->qp.qp_num << 8 | (received ? 1 : 2) << 5 | (wc->status ? 2 : 0) | 1;
    __atomic_store_n(&entry[7], htobe32(last), __ATOMIC_RELEASE);
}
