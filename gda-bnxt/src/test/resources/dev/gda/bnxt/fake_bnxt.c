/*
 * A stand-in for Broadcom's libbnxt_re. No distribution ships its header, so the members of its structs are listed here
 * in their order, and the compiler finds the offsets.
 */
struct umem_attr { void *address; size_t bytes; uint32_t access; uint64_t page_sizes, mask; int fd; };
struct umem { char *memory; size_t bytes; int mapped, users; };
struct cq_attr { uint64_t handle; struct umem *umem; uint64_t offset; uint32_t entries; uint64_t mask; };
struct doorbell_attr { uint32_t handle, index; uint64_t physical, *mapped; };
struct objects { struct { void *in; uint32_t *out; } qp, cq, srq, ah, pd; };
struct qp_attr {
    enum ibv_qp_type type;
    struct ibv_qp_cap cap;
    struct ibv_cq *send_cq, *recv_cq;
    void *srq, *handle;
    struct own_doorbell *doorbell;
    struct umem *sq;
    uint64_t sq_offset;
    uint32_t sq_bytes, sq_slots;
    struct umem *rq;
    uint64_t rq_offset;
    uint32_t sq_entry, table_entry, table_entries, rq_bytes, rq_slots, rq_entry;
    uint64_t mask;
};

struct request {
    uint8_t opcode, flags, slots, unused;
    uint32_t key_or_immediate;
    uint64_t first, second, third;
    struct { uint64_t address; uint32_t key, bytes; } data;
};
struct table { uint64_t *entries; uint32_t packets; struct umem *sq, *rq; struct own_doorbell *doorbell; };

/* All queues share the doorbell, so a poller would miss stores. The NIC follows the MSN table, and tests read this. */
long doorbell, last_queue_pair, completion_queues, dma_buf_rings;
struct own_doorbell { struct doorbell_attr attr; uint64_t page; int users; };

__attribute__((constructor)) static void be_thor2(void) { part_id = 0x1760; }

struct umem *bnxt_re_dv_umem_reg(struct ibv_context *context, struct umem_attr *attr) {
    LOCKED;
    /* With a dma-buf, the address is the offset. */
    char *memory = attr->mask == 1 ? mmap(0, attr->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, attr->fd, (off_t) attr->address) : attr->address;
    dma_buf_rings += attr->mask == 1;
    if ((uint64_t) memory % getpagesize() || attr->access != IBV_ACCESS_LOCAL_WRITE || attr->mask > 1
        || *memory || memcmp(memory, memory + 1, attr->bytes - 1)) return misuse(), NULL;
    /* As a shared mapping it shows among the process's resources, should it never be unmapped. */
    if (!attr->mask) mmap(memory, attr->bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    STEP(NULL);
    struct umem *umem = fake_make(sizeof *umem);
    *umem = (struct umem) {memory, attr->bytes, attr->mask};
    return umem;
}

int bnxt_re_dv_umem_dereg(struct umem *umem) {
    LOCKED;
    if (umem->users || msync(umem->memory, umem->bytes, MS_ASYNC)) return misuse();
    if (umem->mapped) munmap(umem->memory, umem->bytes);
    return fake_free(umem);
}

/* The queue's channel field remembers its buffer. */
struct ibv_cq *bnxt_re_dv_create_cq(struct ibv_context *context, struct cq_attr *attr) {
    LOCKED;
    if (attr->handle || attr->offset || attr->mask || attr->entries * 32 > attr->umem->bytes) return misuse(), NULL;
    struct ibv_cq *cq = ibv_create_cq(context, attr->entries, NULL, NULL, 0);
    if (!cq) return NULL;
    keep_ring(cq, (struct ring) {attr->umem->memory, attr->entries, 32, 0, 0x700 + completion_queues++});
    cq->channel = (void *) attr->umem, attr->umem->users++;
    return cq;
}

int bnxt_re_dv_destroy_cq(struct ibv_cq *cq) {
    LOCKED;
    ((struct umem *) cq->channel)->users--;
    return ibv_destroy_cq(cq);
}

/* This call returns a negative errno. */
int bnxt_re_dv_init_obj(struct objects *objects, uint64_t kinds) {
    LOCKED;
    STEP(-fail_errno);
    if (kinds != 2) return -misuse();
    *objects->cq.out = ((struct ring *) ((struct ibv_cq *) objects->cq.in)->cq_context)->number;
    return 0;
}

int bnxt_re_dv_get_default_db_region(struct ibv_context *context, struct doorbell_attr *out) {
    LOCKED;
    STEP(fail_errno);
    *out = (struct doorbell_attr) {1, 2, 3, hide_doorbell ? NULL : (uint64_t *) &doorbell};
    return 0;
}

struct doorbell_attr *bnxt_re_dv_alloc_db_region(struct ibv_context *context) {
    LOCKED;
    STEP(NULL);
    if (own_doorbells == most_doorbells) return errno = ENOMEM, NULL;
    struct own_doorbell *region = fake_make(sizeof *region);
    region->attr.mapped = &region->page, own_doorbells++;
    return &region->attr;
}

int bnxt_re_dv_free_db_region(struct ibv_context *context, struct own_doorbell *region) {
    LOCKED;
    return region->users ? misuse() : (own_doorbells--, fake_free(region));
}

/* The NIC looks for the MSN table behind the ring, and other users of the library at the buffer's end. */
static int fits(struct qp_attr *attr) {
    uint32_t table = attr->table_entries;
    return attr->sq_slots % 256 == 0 && attr->sq_slots * 16 == attr->cap.max_send_wr * attr->sq_entry
        && attr->sq_entry == 32 + 16 * attr->cap.max_send_sge && attr->cap.max_inline_data <= 16 * attr->cap.max_send_sge
        && attr->table_entry == 8 && !(table & (table - 1)) && table < attr->sq_slots && 2 * table >= attr->sq_slots
        && attr->sq_bytes == attr->sq_slots * 16 + table * 8 && attr->sq_bytes <= attr->sq->bytes
        && attr->rq_entry == 32 + 16 * attr->cap.max_recv_sge && attr->rq_slots * 16 == attr->cap.max_recv_wr * attr->rq_entry
        && attr->rq_bytes == attr->rq_slots * 16 && attr->rq_bytes <= attr->rq->bytes;
}

struct ibv_qp *bnxt_re_dv_create_qp(struct ibv_pd *pd, struct qp_attr *attr) {
    LOCKED;
    if (!fits(attr) || attr->sq_offset || attr->rq_offset || attr->mask) return misuse(), NULL;
    struct ibv_qp *qp = ibv_create_qp(pd, &(struct ibv_qp_init_attr) {NULL, attr->send_cq, attr->recv_cq, attr->srq, attr->cap, attr->type});
    if (!qp) return NULL;
    struct table *table = malloc(sizeof *table);
    *table = (struct table) {(uint64_t *) (attr->sq->memory + attr->sq_slots * 16), 0, attr->sq, attr->rq, attr->doorbell};
    if (attr->doorbell) attr->doorbell->users++, doorbells_in_use++;
    attr->sq->users++, attr->rq->users++, last_queue_pair = qp->qp_num;
    serve(qp, (struct ring) {attr->sq->memory, attr->sq_slots, 16},
          (struct ring) {attr->rq->memory, attr->cap.max_recv_wr, attr->rq_entry}, table);
    return qp;
}

int bnxt_re_dv_destroy_qp(struct ibv_qp *qp) {
    LOCKED;
    struct table *table = ((struct direct *) qp->qp_context)->extra;
    table->sq->users--, table->rq->users--;
    if (table->doorbell) table->doorbell->users--;
    return ibv_destroy_qp(qp);
}

int bnxt_re_dv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask, uint32_t type, uint32_t value) {
    return type || value ? misuse() : ibv_modify_qp(qp, attr, mask);
}

static int next_receive(struct direct *qp, struct ibv_sge *buffer) {
    struct request *entry = (void *) present(&qp->receive);
    if (!doorbell || !__atomic_load_n(&entry->data.bytes, __ATOMIC_ACQUIRE)) return 0;
    *buffer = (struct ibv_sge) {entry->data.address, entry->data.bytes, entry->data.key};
    return 1;
}

static int next_request(struct direct *qp, struct ibv_send_wr *wr) {
    struct table *table = qp->extra;
    uint64_t msn = __atomic_load_n(&table->entries[qp->requests], __ATOMIC_ACQUIRE);
    if (!msn) return 0;
    struct request *entry = (void *) present(&qp->send);
    if (entry->slots > 2) *wr->sg_list = (struct ibv_sge) {entry->data.address, entry->data.bytes, entry->data.key};
    if (entry->flags & 0x10) set_inline(wr, &entry->data, entry->first);
    if (entry->flags & 0x01) wr->send_flags |= IBV_SEND_SIGNALED;
    if (entry->opcode == 0x01) {
        wr->opcode = IBV_WR_SEND_WITH_IMM, wr->imm_data = entry->key_or_immediate;
    } else if (entry->opcode == 0x0b || entry->opcode == 0x08) {
        wr->opcode = entry->opcode == 0x0b ? IBV_WR_ATOMIC_FETCH_AND_ADD : IBV_WR_ATOMIC_CMP_AND_SWP;
        set_operands(wr, entry->first, entry->key_or_immediate, entry->second, entry->third);
    } else {
        wr->opcode = entry->opcode == 0x06 ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE;
        wr->wr.rdma.remote_addr = entry->second, wr->wr.rdma.rkey = entry->third;
    }
    uint64_t first = (qp->pair->sq_psn + table->packets) & 0xffffff, bytes = wr->sg_list->length;
    table->packets += bytes ? (bytes - 1) / (128 << rtr_mtu) + 1 : 1;
    uint64_t next = (qp->pair->sq_psn + table->packets) & 0xffffff;
    if (msn != ((uint64_t) qp->send.position << 48 | next << 24 | first)) misuse();
    wr->wr_id = (uint64_t) qp->send.position << 32 | (qp->requests + 1);
    qp->send.position += entry->slots;
    return 1;
}

static void report(struct direct *qp, struct ring *completions, struct ibv_wc *wc, int received) {
    uint32_t *entry = (void *) present(completions);
    entry[0] = wc->byte_len, entry[1] = wc->imm_data, entry[2] = wc->status ? wc->wr_id >> 32 : wc->wr_id;
    __atomic_store_n(&entry[6], 2 << 16 | (wc->status ? 10 << 8 : 0) | received << 1 | 1, __ATOMIC_RELEASE);
}
