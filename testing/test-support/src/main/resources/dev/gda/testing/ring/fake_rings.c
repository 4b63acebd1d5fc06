/*
 * Comes between fake_verbs.c and a family's stand-in. A thread turns ring entries into that library's requests, and its
 * completions into ring entries. It is there to show that bring-up hands over the right memory, numbers and doorbells,
 * so it follows each ring for one lap only.
 */
#include <sys/mman.h>

long doorbells_in_use; /* how many queue pairs have been created on a register of their own */
long hide_doorbell; /* the vendor's library reveals a null pointer */

/* A completion queue keeps its ring in cq_context, and a queue pair its struct direct in qp_context. */
struct ring { char *memory; unsigned depth, stride, position, number; };
struct direct { struct fake_qp *pair; struct ring send, receive; unsigned requests; void *extra; };

/* The family's part. The first two return 0 if there is nothing new. */
static int next_receive(struct direct *qp, struct ibv_sge *buffer);
static int next_request(struct direct *qp, struct ibv_send_wr *wr);
static void report(struct direct *qp, struct ring *completions, struct ibv_wc *wc, int received);

static int nic_running;

static void *pages(size_t bytes) { return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }
static char *present(struct ring *ring) { return ring->memory + ring->position % ring->depth * ring->stride; }

static struct ring new_ring(unsigned least, unsigned stride, unsigned number) {
    unsigned depth = 1;
    while (depth < least) depth *= 2;
    return (struct ring) {pages(depth * stride), depth, stride, 0, number};
}

static void keep_ring(struct ibv_cq *cq, struct ring ring) {
    *(struct ring *) (cq->cq_context = malloc(sizeof ring)) = ring;
}

static void set_operands(struct ibv_send_wr *wr, uint64_t address, uint32_t key, uint64_t value, uint64_t expected) {
    int adds = wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
    wr->wr.atomic = (typeof(wr->wr.atomic)) {address, adds ? value : expected, value, key};
}

static void set_inline(struct ibv_send_wr *wr, void *payload, uint32_t bytes) {
    wr->send_flags |= IBV_SEND_INLINE;
    *wr->sg_list = (struct ibv_sge) {(uint64_t) payload, bytes};
}

static void take_receives(struct direct *qp) {
    struct ibv_sge buffer;
    struct ibv_recv_wr wr = {.sg_list = &buffer, .num_sge = 1}, *bad;
    for (; qp->pair->qp.state == IBV_QPS_RTS && next_receive(qp, &buffer); qp->receive.position++) {
        wr.wr_id = qp->receive.position;
        post_recv(&qp->pair->qp, &wr, &bad);
    }
}

static void take_requests(struct direct *qp) {
    for (; qp->pair->qp.state == IBV_QPS_RTS; qp->requests++) {
        struct ibv_sge buffer = {0};
        struct ibv_send_wr wr = {.sg_list = &buffer}, *bad;
        if (!next_request(qp, &wr)) break;
        wr.num_sge = buffer.length > 0;
        post_send(&qp->pair->qp, &wr, &bad);
    }
}

static void give_completions(struct direct *qp) {
    struct ibv_wc wc;
    for (int received = 0; received < 2; received++) {
        struct ibv_cq *cq = received ? qp->pair->qp.recv_cq : qp->pair->qp.send_cq;
        struct ring *ring = cq->cq_context;
        for (; ring && poll_cq(cq, 1, &wc) == 1; ring->position++) report(qp, ring, &wc, received);
    }
}

static int on_each(void (*action)(struct direct *)) {
    int count = 0;
    for (int i = 0; i < pair_count; i++) {
        if (pairs[i] && pairs[i]->qp.qp_context) action(pairs[i]->qp.qp_context), count++;
    }
    return count;
}

static void *run_nic(void *unused) {
    for (;; usleep(100)) {
        LOCKED;
        on_each(take_receives), on_each(take_requests);
        if (!(nic_running = on_each(give_completions))) return NULL;
    }
}

/* With the lock held. */
static struct direct *serve(struct ibv_qp *pair, struct ring send, struct ring receive, void *extra) {
    struct direct *qp = pair->qp_context = malloc(sizeof *qp);
    pthread_t thread;
    *qp = (struct direct) {(void *) pair, send, receive, 0, extra};
    if (!nic_running++ && !pthread_create(&thread, NULL, run_nic, NULL)) pthread_detach(thread);
    return qp;
}
