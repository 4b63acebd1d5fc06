/* A stand-in for libmlx5. Every prototype, struct and opcode comes from the real header. */
#include <infiniband/mlx5dv.h>

long cqe_size = 64, inline_shortfall;

enum { PD_NUMBER = 0xa1b2c3, EVENT_QUEUE = 0x85, FIRST_CQ = 0x91a200, UDP_PORT = 0xc123 };
static const uint8_t next_hop[6] = {2, 3, 5, 7, 11, 13};

struct signals { __be32 *records; uint64_t *doorbell; __be32 own_records[2]; uint64_t own_doorbell; };
struct fake_ah { struct ibv_ah ah; struct mlx5_wqe_av av; };
static struct ibv_pd *revealed_pd;

bool mlx5dv_is_supported(struct ibv_device *device) { return !unit_vendor[device - fake_devices]; }

struct ibv_qp *mlx5dv_create_qp(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr, struct mlx5dv_qp_init_attr *own) {
    LOCKED;
    if (attr->comp_mask != IBV_QP_INIT_ATTR_PD || attr->pd->context != context
        || own->comp_mask != MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS
        || own->create_flags != MLX5DV_QP_CREATE_DISABLE_SCATTER_TO_CQE) return misuse(), NULL;
    struct ibv_qp *qp = ibv_create_qp(attr->pd, (struct ibv_qp_init_attr *) attr);
    if (!qp) return NULL;
    doorbells_in_use += ((struct fake_pd *) attr->pd)->td != NULL;
    unsigned blocks = (36 + attr->cap.max_inline_data + 63) / 64;
    struct signals *signals = pages(sizeof *signals);
    *signals = (struct signals) {signals->own_records, &signals->own_doorbell};
    serve(qp, new_ring(attr->cap.max_send_wr * blocks, MLX5_SEND_WQE_BB, 0), new_ring(attr->cap.max_recv_wr, 16, 0),
          signals);
    attr->cap.max_inline_data -= inline_shortfall;
    return qp;
}

static struct mlx5_cqe64 *fields(struct ring *ring) { return (void *) (present(ring) + ring->stride - 64); }

int mlx5dv_init_obj(struct mlx5dv_obj *object, uint64_t kinds) {
    LOCKED;
    STEP(fail_errno);
    if (kinds == MLX5DV_OBJ_QP && !object->qp.out->comp_mask) {
        struct direct *qp = object->qp.in->qp_context;
        struct signals *signals = qp->extra;
        *object->qp.out = (struct mlx5dv_qp) {.dbrec = signals->records, .bf = {hide_doorbell ? NULL : signals->doorbell},
            .sq = {qp->send.memory, qp->send.depth, qp->send.stride},
            .rq = {qp->receive.memory, qp->receive.depth, qp->receive.stride}};
        return 0;
    }
    if (kinds == MLX5DV_OBJ_PD) return revealed_pd = object->pd.in, object->pd.out->pdn = PD_NUMBER, 0;
    if (kinds == MLX5DV_OBJ_AH) return object->ah.out->av = &((struct fake_ah *) object->ah.in)->av, 0;
    if (kinds != MLX5DV_OBJ_CQ) return misuse();
    struct ring ring = new_ring(object->cq.in->cqe + 1, cqe_size, 0);
    for (ring.position = ring.depth; ring.position; ring.position--) fields(&ring)->op_own = MLX5_CQE_INVALID << 4;
    keep_ring(object->cq.in, ring);
    *object->cq.out = (struct mlx5dv_cq) {.buf = ring.memory, .dbrec = pages(8), .cqe_cnt = ring.depth, .cqe_size = cqe_size};
    return 0;
}

static struct ibv_sge buffer_of(struct mlx5_wqe_data_seg *data) {
    return (struct ibv_sge) {be64toh(data->addr), be32toh(data->byte_count), be32toh(data->lkey)};
}

static int next_receive(struct direct *qp, struct ibv_sge *buffer) {
    struct signals *signals = qp->extra;
    if (be32toh(__atomic_load_n(&signals->records[MLX5_RCV_DBR], __ATOMIC_ACQUIRE)) == qp->receive.position) return 0;
    *buffer = buffer_of((void *) present(&qp->receive));
    return 1;
}

static int next_request(struct direct *qp, struct ibv_send_wr *wr) {
    struct signals *signals = qp->extra;
    uint64_t doorbell = be64toh(__atomic_load_n(signals->doorbell, __ATOMIC_ACQUIRE));
    if (!doorbell || doorbell >> 40 < qp->send.position) return 0;
    struct mlx5_wqe_ctrl_seg *control = (void *) present(&qp->send);
    struct mlx5_wqe_raddr_seg *remote = (void *) (control + 1);
    struct mlx5_wqe_atomic_seg *operands = (void *) (remote + 1);
    struct mlx5_wqe_data_seg *data = (void *) operands;
    unsigned opcode = be32toh(control->opmod_idx_opcode) & 0xff, segments = be32toh(control->qpn_ds) & 0xff;
    if (be32toh(control->qpn_ds) >> 8 != qp->pair->qp.qp_num || be32toh(signals->records[MLX5_SND_DBR]) <= qp->send.position) misuse();
    if (opcode == MLX5_OPCODE_SEND_IMM) {
        wr->opcode = IBV_WR_SEND_WITH_IMM, wr->imm_data = control->imm, data = (void *) remote;
    } else if (opcode == MLX5_OPCODE_ATOMIC_FA || opcode == MLX5_OPCODE_ATOMIC_CS) {
        wr->opcode = opcode == MLX5_OPCODE_ATOMIC_FA ? IBV_WR_ATOMIC_FETCH_AND_ADD : IBV_WR_ATOMIC_CMP_AND_SWP, data++;
        set_operands(wr, be64toh(remote->raddr), be32toh(remote->rkey), be64toh(operands->swap_add), be64toh(operands->compare));
    } else {
        wr->opcode = opcode == MLX5_OPCODE_RDMA_READ ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE;
        wr->wr.rdma.remote_addr = be64toh(remote->raddr), wr->wr.rdma.rkey = be32toh(remote->rkey);
    }
    if ((char *) data < (char *) control + 16 * segments) *wr->sg_list = buffer_of(data);
    if (wr->sg_list->length & MLX5_INLINE_SEG) set_inline(wr, (char *) data + 4, wr->sg_list->length & ~MLX5_INLINE_SEG);
    if (control->fm_ce_se & MLX5_WQE_CTRL_CQ_UPDATE) wr->send_flags |= IBV_SEND_SIGNALED;
    wr->wr_id = qp->send.position;
    qp->send.position += (segments + 3) / 4;
    return 1;
}

static void report(struct direct *qp, struct ring *completions, struct ibv_wc *wc, int received) {
    struct mlx5_cqe64 *entry = fields(completions);
    int kind = wc->status ? (received ? MLX5_CQE_RESP_ERR : MLX5_CQE_REQ_ERR) : received ? MLX5_CQE_RESP_SEND_IMM : MLX5_CQE_REQ;
    entry->imm_inval_pkey = wc->imm_data, entry->byte_cnt = htobe32(wc->byte_len);
    entry->sop_drop_qpn = htobe32(qp->pair->qp.qp_num), entry->wqe_counter = htobe16(wc->wr_id);
    if (wc->status) ((struct mlx5_err_cqe *) entry)->syndrome = MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR;
    __atomic_store_n(&entry->op_own, kind << 4, __ATOMIC_RELEASE);
}

/* ---- DevX. Commands are read by word and shift, apart from the provider's numbers, and run on the verbs stand-in. */

long no_uncached_uar, dma_buf_rings;

struct umem { struct mlx5dv_devx_umem id; char *memory; size_t bytes; int mapped, users; };
struct uar { struct mlx5dv_devx_uar uar; uint64_t doorbell; };
struct mlx5dv_devx_obj { struct ibv_cq *cq; struct ibv_qp *qp; struct umem *ring, *records; };

static struct umem *umems[MOST];
static struct uar *uars[MOST];
static struct ibv_cq *devx_queues[MOST];
static unsigned devx_count;

static uint32_t bits(const void *words, int word, int shift, int width) {
    return be32toh(((const __be32 *) words)[word]) >> shift & ((1ull << width) - 1);
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr) {
    LOCKED;
    STEP(NULL);
    if (!attr->is_global || !attr->port_num) return misuse(), NULL;
    struct fake_ah *ah = fake_make(sizeof *ah);
    ah->av.rlid = htobe16(UDP_PORT), memcpy(ah->av.rmac, next_hop, sizeof next_hop);
    return &ah->ah;
}

int ibv_destroy_ah(struct ibv_ah *ah) { LOCKED; return memset(ah, 0, sizeof(struct fake_ah)), fake_free(ah); }

int mlx5dv_devx_query_eqn(struct ibv_context *context, uint32_t vector, uint32_t *number) {
    LOCKED;
    STEP(fail_errno);
    return *number = EVENT_QUEUE, 0;
}

struct mlx5dv_devx_uar *mlx5dv_devx_alloc_uar(struct ibv_context *context, uint32_t flags) {
    LOCKED;
    if (flags == MLX5DV_UAR_ALLOC_TYPE_NC) return misuse(), NULL; /* that one is the whole context's */
    if (flags && no_uncached_uar) return errno = EOPNOTSUPP, NULL;
    STEP(NULL);
    if (own_doorbells == most_doorbells) return errno = ENOMEM, NULL;
    struct uar *uar = uars[++devx_count] = fake_make(sizeof *uar);
    uar->uar.reg_addr = &uar->doorbell, uar->uar.page_id = devx_count, own_doorbells++;
    return &uar->uar;
}

void mlx5dv_devx_free_uar(struct mlx5dv_devx_uar *uar) { LOCKED; uars[uar->page_id] = NULL, own_doorbells--, fake_free(uar); }

struct mlx5dv_devx_umem *mlx5dv_devx_umem_reg(struct ibv_context *context, void *memory, size_t bytes, uint32_t access) {
    LOCKED;
    STEP(NULL);
    if ((uint64_t) memory % 4096 || access != IBV_ACCESS_LOCAL_WRITE) return misuse(), NULL;
    struct umem *umem = umems[++devx_count] = fake_make(sizeof *umem);
    *umem = (struct umem) {{devx_count}, memory, bytes};
    return &umem->id;
}

struct mlx5dv_devx_umem *mlx5dv_devx_umem_reg_ex(struct ibv_context *context, struct mlx5dv_devx_umem_in *in) {
    LOCKED;
    if (in->comp_mask != MLX5DV_UMEM_MASK_DMABUF || !(in->pgsz_bitmap & 4096)) return misuse(), NULL;
    if (refuse_dmabuf) return errno = refuse_dmabuf, NULL;
    struct umem *umem = (void *) mlx5dv_devx_umem_reg(context, NULL, in->size, in->access);
    if (!umem) return NULL;
    umem->memory = mmap(0, in->size, PROT_READ | PROT_WRITE, MAP_SHARED, in->dmabuf_fd, (off_t) in->addr);
    return umem->mapped = 1, dma_buf_rings++, &umem->id;
}

int mlx5dv_devx_umem_dereg(struct mlx5dv_devx_umem *id) {
    LOCKED;
    struct umem *umem = (void *) id;
    if (umem->users) return misuse();
    if (umem->mapped) munmap(umem->memory, umem->bytes);
    return umems[id->umem_id] = NULL, fake_free(umem);
}

static struct umem *umem_of(int valid, uint32_t id, size_t bytes) {
    return valid && id < MOST && umems[id] && umems[id]->bytes >= bytes ? umems[id] : NULL;
}

static struct uar *uar_of(const void *context) { return bits(context, 3, 0, 24) < MOST ? uars[bits(context, 3, 0, 24)] : NULL; }

static int create_devx_cq(struct ibv_context *context, const __be32 *in, struct mlx5dv_devx_obj *made) {
    const __be32 *cqc = in + 4;
    unsigned depth = 1 << bits(cqc, 3, 24, 5), record = bits(cqc, 15, 0, 32);
    made->ring = umem_of(bits(in, 23, 31, 1), bits(in, 22, 0, 32), depth * 64);
    made->records = umem_of(bits(cqc, 0, 25, 1), bits(cqc, 1, 0, 32), record + 8);
    if (!made->ring || !made->records || record < 8 || !uar_of(cqc) || bits(cqc, 5, 0, 32) != EVENT_QUEUE) return misuse(), 0;
    if (!(made->cq = devx_queues[++devx_count] = ibv_create_cq(context, depth, NULL, NULL, 0))) return 0;
    keep_ring(made->cq, (struct ring) {made->ring->memory, depth, 64});
    return FIRST_CQ + devx_count;
}

static int create_devx_qp(const __be32 *in, struct mlx5dv_devx_obj *made) {
    const __be32 *qpc = in + 6;
    unsigned depth = 1 << bits(qpc, 2, 11, 4), queue = bits(qpc, 31, 0, 24) - FIRST_CQ;
    made->ring = umem_of(bits(in, 67, 31, 1), bits(in, 66, 0, 32), depth * 64);
    made->records = umem_of(bits(qpc, 52, 28, 1), bits(qpc, 57, 0, 32), 8);
    if (!made->ring || !made->records || !uar_of(qpc) || queue >= MOST || bits(qpc, 0, 0, 32) != 3 << 11
        || bits(qpc, 1, 0, 24) != PD_NUMBER || bits(qpc, 43, 24, 3) != 3 || qpc[39] != qpc[31]) return misuse(), 0;
    struct ibv_qp_init_attr attr = {.send_cq = devx_queues[queue], .recv_cq = devx_queues[queue], .qp_type = IBV_QPT_RC,
                                    .cap = {.max_send_wr = depth, .max_send_sge = 1, .max_inline_data = 92}};
    if (!(made->qp = ibv_create_qp(revealed_pd, &attr))) return 0;
    struct signals *signals = pages(sizeof *signals);
    *signals = (struct signals) {(void *) made->records->memory, &uar_of(qpc)->doorbell};
    serve(made->qp, (struct ring) {made->ring->memory, depth, 64}, (struct ring) {0}, signals);
    return made->qp->qp_num;
}

struct mlx5dv_devx_obj *mlx5dv_devx_obj_create(struct ibv_context *context, const void *in, size_t bytes, void *out, size_t room) {
    LOCKED;
    struct mlx5dv_devx_obj made = {0};
    unsigned opcode = bits(in, 0, 16, 16);
    if (bytes != 272 || room != 16 || (opcode != 0x400 && opcode != 0x500)) return misuse(), NULL;
    int number = opcode == 0x400 ? create_devx_cq(context, in, &made) : create_devx_qp(in, &made);
    ((__be32 *) out)[0] = htobe32(number ? 0 : 3 << 24), ((__be32 *) out)[1] = htobe32(0xabc), ((__be32 *) out)[2] = htobe32(number);
    if (!number) return NULL;
    made.ring->users++, made.records->users++;
    return memcpy(fake_make(sizeof made), &made, sizeof made);
}

int mlx5dv_devx_obj_destroy(struct mlx5dv_devx_obj *object) {
    LOCKED;
    object->ring->users--, object->records->users--;
    return (object->qp ? ibv_destroy_qp(object->qp) : ibv_destroy_cq(object->cq)) ?: fake_free(object);
}

int mlx5dv_devx_obj_modify(struct mlx5dv_devx_obj *object, const void *in, size_t bytes, void *out, size_t room) {
    LOCKED;
    const __be32 *qpc = (const __be32 *) in + 6, *path = qpc + 6;
    int port = bits(path, 9, 16, 8), ethernet = link_layer[unit(object->qp->context) * PORTS] == IBV_LINK_LAYER_ETHERNET;
    if (bits(in, 2, 0, 24) != object->qp->qp_num) return misuse();
    switch (bits(in, 0, 16, 16)) {
    case 0x502:
        if (bits(qpc, 36, 13, 7) != (3 << 3 | 7)) return misuse(); /* atomics of 8 bytes, and all three rights */
        return ibv_modify_qp(object->qp, &(struct ibv_qp_attr) {.qp_state = IBV_QPS_INIT, .port_num = port,
            .pkey_index = bits(path, 0, 0, 16), .qp_access_flags = IBV_ACCESS_REMOTE_ATOMIC}, 0x39);
    case 0x503:;
        struct ibv_qp_attr attr = {.qp_state = IBV_QPS_RTR, .path_mtu = bits(qpc, 2, 29, 3), .dest_qp_num = bits(qpc, 5, 0, 24),
            .rq_psn = bits(qpc, 37, 0, 24), .max_dest_rd_atomic = 1 << bits(qpc, 36, 21, 3),
            .ah_attr = {.port_num = port, .dlid = bits(path, 1, 0, 16), .is_global = ethernet || bits(path, 1, 23, 1),
                        .sl = ethernet ? bits(path, 9, 28, 3) : bits(path, 9, 24, 4),
                        .grh = {.sgid_index = bits(path, 2, 16, 8), .traffic_class = ethernet ? bits(path, 8, 16, 6) << 2 : bits(path, 3, 20, 8)}}};
        memcpy(&attr.ah_attr.grh.dgid, path + 4, 16);
        if (bits(qpc, 2, 24, 5) != 30 || !bits(qpc, 37, 24, 5) || (ethernet && (bits(path, 8, 0, 16) != UDP_PORT
            || !bits(path, 2, 0, 8) || memcmp((const char *) (path + 9) + 2, next_hop, sizeof next_hop)))) return misuse();
        return ibv_modify_qp(object->qp, &attr, 0x129181);
    case 0x504:
        if (!bits(qpc, 28, 16, 3) || bits(qpc, 28, 13, 3) != 7) return misuse(); /* both counts of retries */
        return ibv_modify_qp(object->qp, &(struct ibv_qp_attr) {.qp_state = IBV_QPS_RTS, .sq_psn = bits(qpc, 30, 0, 24),
            .max_rd_atomic = 1 << bits(qpc, 28, 21, 3), .timeout = bits(path, 2, 27, 5)}, 0x12e01);
    case 0x507:
        return ibv_modify_qp(object->qp, &(struct ibv_qp_attr) {.qp_state = IBV_QPS_ERR}, IBV_QP_STATE);
    default:
        return misuse();
    }
}
