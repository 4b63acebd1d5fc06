/* A stand-in for libmlx5. Every prototype, struct and opcode comes from the real header. */
#include <infiniband/mlx5dv.h>

long cqe_size = 64, inline_shortfall;

struct signals { __be32 records[2]; uint64_t doorbell; };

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
    serve(qp, new_ring(attr->cap.max_send_wr * blocks, MLX5_SEND_WQE_BB, 0), new_ring(attr->cap.max_recv_wr, 16, 0),
          pages(sizeof(struct signals)));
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
        *object->qp.out = (struct mlx5dv_qp) {.dbrec = signals->records, .bf = {hide_doorbell ? NULL : &signals->doorbell},
            .sq = {qp->send.memory, qp->send.depth, qp->send.stride},
            .rq = {qp->receive.memory, qp->receive.depth, qp->receive.stride}};
        return 0;
    }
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
    uint64_t doorbell = be64toh(__atomic_load_n(&signals->doorbell, __ATOMIC_ACQUIRE));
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
