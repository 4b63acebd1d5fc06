/*
 * A stand-in for libibverbs, built against its real header. Queue pairs of one process talk to each other, and a request
 * is carried out during its post. It is as strict as a NIC about states, links, keys, events and queue sizes. See FakeVerbs.java.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>
#undef ibv_query_port
#undef ibv_reg_mr
#ifndef FAKE_DEVICE
#define FAKE_DEVICE "fake"
#endif

enum { MOST = 1 << 16, EVENTS = 64, DEVICES = 12, PORTS = 2, GIDS = 16, FIRST_QP = 0x100, LKEY = 0x11000, RKEY = 0x22000 };

/* Tests set and read these by name. */
long devices = 1, ports = 1, transport = IBV_TRANSPORT_IB, vendor_id = 0x2c9, part_id, atomic_cap = IBV_ATOMIC_HCA;
long max_inline = 256, max_message = 1 << 30, max_region = -1, max_reads = 16, port_flags;
long unit_vendor[DEVICES], unit_bytes[DEVICES]; /* in place of vendor_id, if not 0; what each device has put or got */
long isolated, far_atomics_fail;                /* a device reaches only itself; atomics work only within a context */
long refuse_dmabuf, refuse_by_address;          /* the errno with which that kind of registration fails */
long own_doorbells, most_doorbells = MOST;      /* doorbell registers that one queue pair has to itself */
long port_state[DEVICES * PORTS], link_layer[DEVICES * PORTS], speed[DEVICES * PORTS], mtu[DEVICES * PORTS];
long gid_type[DEVICES * GIDS], gid_high[DEVICES * GIDS], gid_low[DEVICES * GIDS]; /* type -1 is a hole */
long fail_at = -1, fail_errno = ENOMEM, steps; /* the set-up call that fails, counted by steps */
long live, misuses;                            /* objects not yet freed; calls that a NIC would punish */
long fail_opcode = -1, fail_status, refuse_opcode = -1, swap_results, poll_result, hold_calls, calls_held;
long refuse_read_only, posts, requests, signalled, inlined, fenced, longest;
long last_access, last_iova, last_address, last_fd = -1;
long rtr_sgid_index, rtr_dgid_high, rtr_dgid_low, rtr_global, rtr_dlid, rtr_sl, rtr_class, rtr_mtu, rtr_port;
long init_pkey, rts_timeout, rts_reads;
char sysfs_root[128] = "/nonexistent";

struct fake_context { struct ibv_async_event events[EVENTS]; unsigned head, tail, ports_down; struct verbs_context all; };
struct fake_pd { struct ibv_pd pd, *keys; struct ibv_td *td; struct ibv_parent_domain_init_attr parent; }; /* keys is the domain itself, or a parent domain's base */
struct fake_td { struct ibv_td td; int users; };
struct fake_mr { struct ibv_mr mr; char *memory; uint64_t iova; unsigned access; };
struct fake_cq { struct ibv_cq cq; unsigned long head, tail; int users; struct ibv_wc *entries; unsigned long *frees; struct ibv_pd *parent; };
struct fake_qp {
    struct ibv_qp qp;
    struct ibv_qp_cap cap;
    uint32_t peer, sq_psn, rq_psn, port, access, reads_out, reads_in, unacknowledged;
    unsigned long posted, freed, rq_head, rq_tail;
    struct { uint64_t id; struct ibv_sge sge; } *receives;
};

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct ibv_device fake_devices[DEVICES];
static struct fake_mr *regions[MOST];
static struct fake_qp *pairs[MOST];
static int region_count, pair_count;
static int freed_keys[MOST], freed_count; /* as in mlx5's cache, the last key freed is the next one given, unchanged */

static void unlock(int *unused) { pthread_mutex_unlock(&lock); }
#define LOCKED __attribute__((cleanup(unlock))) int locked = pthread_mutex_lock(&lock)
#define STEP(failure) if (steps++ == fail_at) { errno = fail_errno; return failure; }
static void *fake_make(size_t bytes) { live++; return calloc(1, bytes); }
static int fake_free(void *object) { live--; free(object); return 0; }
static int misuse(void) { misuses++; return errno = EINVAL; }
static int unit(struct ibv_context *context) { return context->device - fake_devices; }
static struct ibv_pd *keys_of(struct ibv_pd *pd) { return ((struct fake_pd *) pd)->keys; }

static struct fake_context *own(struct ibv_context *context) {
    return (void *) ((char *) context - offsetof(struct fake_context, all.context));
}

static void raise_event(struct ibv_context *context, struct ibv_async_event event) {
    if (own(context)->tail - own(context)->head == EVENTS) return;
    own(context)->events[own(context)->tail++ % EVENTS] = event;
    eventfd_write(context->async_fd, 1);
}

/* A link that a test has taken down is noticed by the next request. */
static int has_link(struct fake_qp *qp) {
    struct ibv_context *context = qp->qp.context;
    if (port_state[unit(context) * PORTS + qp->port - 1] == IBV_PORT_ACTIVE) return 1;
    if (!(own(context)->ports_down & 1 << qp->port)) raise_event(context, (struct ibv_async_event) {{.port_num = qp->port}, IBV_EVENT_PORT_ERR});
    own(context)->ports_down |= 1 << qp->port;
    return 0;
}

__attribute__((constructor)) static void set_defaults(void) {
    for (int i = 0; i < DEVICES * PORTS; i++) {
        port_state[i] = IBV_PORT_ACTIVE, link_layer[i] = IBV_LINK_LAYER_ETHERNET, speed[i] = 32, mtu[i] = IBV_MTU_4096;
    }
    for (int i = 0; i < DEVICES * GIDS; i++) {
        gid_type[i] = i % GIDS ? -1 : IBV_GID_TYPE_ROCE_V2, gid_low[i] = 0xffffc0000201 + i / GIDS;
    }
}

static void complete(struct ibv_cq *queue, struct ibv_wc wc, unsigned long frees) {
    struct fake_cq *cq = (void *) queue;
    if (cq->tail - cq->head == queue->cqe) { misuse(); return; }
    if (wc.status) wc.opcode = 0x5a, wc.byte_len = 0x5a5a5a5a, wc.vendor_err = 0x81;
    cq->frees[cq->tail % queue->cqe] = frees;
    cq->entries[cq->tail++ % queue->cqe] = wc;
}

static void stop(struct fake_qp *qp) {
    qp->qp.state = IBV_QPS_ERR;
    for (; qp->rq_head < qp->rq_tail; qp->rq_head++) {
        uint64_t id = qp->receives[qp->rq_head % qp->cap.max_recv_wr].id;
        complete(qp->qp.recv_cq, (struct ibv_wc) {.wr_id = id, .status = IBV_WC_WR_FLUSH_ERR}, 0);
    }
}

/* The target of a bad request has no completion to say why it stopped. */
static int refuse(struct fake_qp *target, int event, int status) {
    raise_event(target->qp.context, (struct ibv_async_event) {{.qp = &target->qp}, event});
    stop(target);
    return status;
}

static char *resolve(struct fake_qp *qp, uint32_t index, uint64_t address, uint64_t bytes, unsigned access) {
    struct fake_mr *mr = index < MOST ? regions[index] : NULL;
    int fits = mr && address >= mr->iova && bytes <= mr->mr.length && address - mr->iova <= mr->mr.length - bytes;
    return fits && keys_of(mr->mr.pd) == keys_of(qp->qp.pd) && (mr->access & access) == access
        ? mr->memory + (address - mr->iova) : NULL;
}

static int execute(struct fake_qp *qp, struct ibv_send_wr *wr) {
    struct fake_qp *peer = qp->peer - FIRST_QP < MOST ? pairs[qp->peer - FIRST_QP] : NULL;
    int atomic = wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || wr->opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
    int reads = atomic || wr->opcode == IBV_WR_RDMA_READ;
    uint32_t bytes = wr->num_sge ? wr->sg_list->length : 0;
    char *local = bytes ? (char *) wr->sg_list->addr : "";
    if (qp->qp.state == IBV_QPS_ERR) return IBV_WC_WR_FLUSH_ERR;
    if (wr->opcode == fail_opcode) return fail_status;
    if (bytes > max_message) return IBV_WC_LOC_LEN_ERR;
    if (bytes && !(wr->send_flags & IBV_SEND_INLINE)) {
        local = resolve(qp, wr->sg_list->lkey - LKEY, wr->sg_list->addr, bytes, reads ? IBV_ACCESS_LOCAL_WRITE : 0);
        if (!local) return IBV_WC_LOC_PROT_ERR;
    }
    if (!peer || peer->qp.state != IBV_QPS_RTS || peer->rq_psn != qp->sq_psn) return IBV_WC_RETRY_EXC_ERR;
    if (!has_link(qp) || !has_link(peer) || (isolated && unit(qp->qp.context) != unit(peer->qp.context))) return IBV_WC_RETRY_EXC_ERR;
    if (reads && (!qp->reads_out || qp->reads_out > peer->reads_in)) misuse();
    if (atomic && (wr->wr.atomic.remote_addr % 8 || !(peer->access & IBV_ACCESS_REMOTE_ATOMIC)
        || (far_atomics_fail && peer->qp.context != qp->qp.context))) return refuse(peer, IBV_EVENT_QP_REQ_ERR, IBV_WC_REM_INV_REQ_ERR);
    unit_bytes[unit(qp->qp.context)] += bytes;
    if (wr->opcode == IBV_WR_SEND_WITH_IMM) {
        if (peer->rq_head == peer->rq_tail) return IBV_WC_RNR_RETRY_EXC_ERR; /* a NIC would keep trying */
        typeof(peer->receives) receive = &peer->receives[peer->rq_head++ % peer->cap.max_recv_wr];
        char *buffer = resolve(peer, receive->sge.lkey - LKEY, receive->sge.addr, bytes, IBV_ACCESS_LOCAL_WRITE);
        if (!buffer || bytes > receive->sge.length) return misuse(), IBV_WC_REM_OP_ERR;
        memcpy(buffer, local, bytes);
        complete(peer->qp.recv_cq, (struct ibv_wc) {.wr_id = receive->id, .byte_len = bytes, .imm_data = wr->imm_data}, 0);
        return IBV_WC_SUCCESS;
    }
    if (!bytes) return IBV_WC_SUCCESS;
    char *remote = atomic
        ? resolve(peer, wr->wr.atomic.rkey - RKEY, wr->wr.atomic.remote_addr, 8, IBV_ACCESS_REMOTE_ATOMIC)
        : resolve(peer, wr->wr.rdma.rkey - RKEY, wr->wr.rdma.remote_addr, bytes,
                  reads ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE);
    if (!remote) return refuse(peer, IBV_EVENT_QP_ACCESS_ERR, IBV_WC_REM_ACCESS_ERR);
    if (atomic) {
        uint64_t *word = (uint64_t *) remote, old = *word, operand = wr->wr.atomic.compare_add;
        *word = wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ? old + operand : old == operand ? wr->wr.atomic.swap : old;
        *(uint64_t *) local = swap_results ? __builtin_bswap64(old) : old;
    } else {
        memmove(reads ? local : remote, reads ? remote : local, bytes);
    }
    return IBV_WC_SUCCESS;
}

/* Keeps the caller inside the driver, for tests of a racing close. */
static void hold(void) {
    if (!hold_calls) return;
    __atomic_add_fetch(&calls_held, 1, __ATOMIC_SEQ_CST);
    while (__atomic_load_n(&hold_calls, __ATOMIC_SEQ_CST)) usleep(200);
    __atomic_sub_fetch(&calls_held, 1, __ATOMIC_SEQ_CST);
}

static int post_send(struct ibv_qp *pair, struct ibv_send_wr *wr, struct ibv_send_wr **bad) {
    hold();
    LOCKED;
    struct fake_qp *qp = (void *) pair;
    for (posts++; (*bad = wr); wr = wr->next) {
        uint32_t bytes = wr->num_sge ? wr->sg_list->length : 0;
        if (wr->opcode == refuse_opcode) return EINVAL;
        if (pair->state < IBV_QPS_RTS || wr->num_sge > qp->cap.max_send_sge || (wr->num_sge && !bytes)
            || qp->posted - qp->freed == qp->cap.max_send_wr
            || (wr->send_flags & IBV_SEND_INLINE && bytes > qp->cap.max_inline_data)) return misuse();
        qp->posted++, requests++, longest = bytes > longest ? bytes : longest;
        signalled += !!(wr->send_flags & IBV_SEND_SIGNALED), inlined += !!(wr->send_flags & IBV_SEND_INLINE);
        fenced += !!(wr->send_flags & IBV_SEND_FENCE);
        int status = execute(qp, wr);
        if (status || wr->send_flags & IBV_SEND_SIGNALED) {
            complete(pair->send_cq, (struct ibv_wc) {.wr_id = wr->wr_id, .status = status, .qp_num = pair->qp_num}, qp->posted);
        }
        if (status) stop(qp);
    }
    return 0;
}

static int post_recv(struct ibv_qp *pair, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad) {
    LOCKED;
    struct fake_qp *qp = (void *) pair;
    if (pair->state == IBV_QPS_INIT) STEP(fail_errno);
    for (; (*bad = wr); wr = wr->next) {
        if (pair->state == IBV_QPS_RESET || wr->num_sge != 1 || qp->rq_tail - qp->rq_head == qp->cap.max_recv_wr) return misuse();
        qp->receives[qp->rq_tail++ % qp->cap.max_recv_wr] = (typeof(*qp->receives)) {wr->wr_id, *wr->sg_list};
    }
    return 0;
}

static int poll_cq(struct ibv_cq *queue, int most, struct ibv_wc *out) {
    hold();
    LOCKED;
    struct fake_cq *cq = (void *) queue;
    int count = 0;
    for (; !poll_result && count < most && cq->head < cq->tail; cq->head++, count++) {
        out[count] = cq->entries[cq->head % queue->cqe];
        unsigned long frees = cq->frees[cq->head % queue->cqe];
        if (frees) pairs[out[count].qp_num - FIRST_QP]->freed = frees;
    }
    return poll_result ? poll_result : count;
}

struct ibv_device **ibv_get_device_list(int *count) {
    LOCKED;
    STEP(NULL);
    struct ibv_device **list = fake_make((DEVICES + 1) * sizeof *list);
    for (*count = 0; *count < devices; ++*count) {
        struct ibv_device *device = list[devices - 1 - *count] = &fake_devices[*count];
        device->transport_type = transport;
        sprintf(device->name, FAKE_DEVICE "_%d", *count);
        sprintf(device->ibdev_path, "%s/" FAKE_DEVICE "_%d", sysfs_root, *count);
    }
    return list;
}

void ibv_free_device_list(struct ibv_device **list) { LOCKED; fake_free(list); }

static struct ibv_td *alloc_td(struct ibv_context *context, struct ibv_td_init_attr *attr) {
    LOCKED;
    STEP(NULL);
    if (attr->comp_mask) return misuse(), NULL;
    if (own_doorbells == most_doorbells) return errno = ENOMEM, NULL;
    struct fake_td *td = fake_make(sizeof *td);
    td->td.context = context, own_doorbells++;
    return &td->td;
}

static int dealloc_td(struct ibv_td *td) { LOCKED; return ((struct fake_td *) td)->users ? misuse() : (own_doorbells--, fake_free(td)); }

static struct ibv_pd *alloc_parent_domain(struct ibv_context *context, struct ibv_parent_domain_init_attr *attr) {
    LOCKED;
    int allocates = attr->comp_mask == IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS && attr->alloc && attr->free;
    if (!attr->pd || attr->pd->context != context || (!allocates && (attr->comp_mask || !attr->td))) return misuse(), NULL;
    struct fake_pd *parent = (void *) ibv_alloc_pd(context);
    if (!parent) return NULL;
    parent->keys = attr->pd, parent->td = attr->td, parent->parent = *attr, attr->pd->handle++;
    if (attr->td) ((struct fake_td *) attr->td)->users++;
    return &parent->pd;
}

static struct ibv_cq_ex *create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr) {
    LOCKED;
    if (attr->comp_mask != (attr->parent_domain ? IBV_CQ_INIT_ATTR_MASK_PD : 0)) return misuse(), NULL;
    struct fake_cq *cq = (void *) ibv_create_cq(context, attr->cqe, NULL, NULL, 0);
    if (cq && (cq->parent = attr->parent_domain)) cq->parent->handle++;
    return (void *) cq;
}

/* As in the real library, the extension lies before the context. */
struct ibv_context *ibv_open_device(struct ibv_device *device) {
    LOCKED;
    STEP(NULL);
    struct verbs_context *all = &((struct fake_context *) fake_make(sizeof(struct fake_context)))->all;
    all->sz = sizeof *all, all->alloc_td = alloc_td, all->dealloc_td = dealloc_td, all->alloc_parent_domain = alloc_parent_domain;
    all->create_cq_ex = create_cq_ex;
    all->context = (struct ibv_context) {.device = device, .abi_compat = __VERBS_ABI_IS_EXTENDED,
                                         .async_fd = eventfd(0, EFD_SEMAPHORE | EFD_CLOEXEC),
                                         .ops = {.poll_cq = poll_cq, .post_send = post_send, .post_recv = post_recv}};
#ifdef FAKE_EXTEND_CONTEXT
    extern void FAKE_EXTEND_CONTEXT(struct verbs_context *);
    FAKE_EXTEND_CONTEXT(all);
#endif
    return &all->context;
}

int ibv_close_device(struct ibv_context *context) { LOCKED; close(context->async_fd); return fake_free(own(context)); }

static int is_of_pair(struct ibv_async_event *event) { return event->event_type != IBV_EVENT_PORT_ERR; }

/* The real call would block if there is no event. One whose queue pair is gone has turned into a harmless one. */
int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *out) {
    LOCKED;
    if (own(context)->head == own(context)->tail) return misuse(), -1;
    eventfd_read(context->async_fd, &(eventfd_t) {0});
    *out = own(context)->events[own(context)->head++ % EVENTS];
    if (is_of_pair(out) && out->element.qp) ((struct fake_qp *) out->element.qp)->unacknowledged++;
    return 0;
}

void ibv_ack_async_event(struct ibv_async_event *event) {
    LOCKED;
    if (is_of_pair(event) && event->element.qp) ((struct fake_qp *) event->element.qp)->unacknowledged--;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *out) {
    LOCKED;
    STEP(fail_errno);
    *out = (struct ibv_device_attr) {.max_mr_size = max_region, .vendor_part_id = part_id,
        .vendor_id = unit_vendor[unit(context)] ?: vendor_id, .max_qp_wr = 8192,
        .max_qp_rd_atom = max_reads, .max_qp_init_rd_atom = 128, .atomic_cap = atomic_cap, .phys_port_cnt = ports};
    return 0;
}

int ibv_query_port(struct ibv_context *context, uint8_t port, struct _compat_ibv_port_attr *out) {
    LOCKED;
    STEP(fail_errno);
    int i = unit(context) * PORTS + port - 1;
    struct ibv_port_attr attr = {.state = port_state[i], .active_mtu = mtu[i], .gid_tbl_len = GIDS,
        .max_msg_sz = max_message, .lid = link_layer[i] == IBV_LINK_LAYER_ETHERNET ? 0 : 0x9000 + i,
        .active_width = 2, .active_speed = speed[i], .link_layer = link_layer[i], .flags = port_flags};
    memcpy(out, &attr, offsetof(struct ibv_port_attr, port_cap_flags2));
    return 0;
}

int ibv_query_gid(struct ibv_context *context, uint8_t port, int index, union ibv_gid *out) {
    int i = unit(context) * GIDS + index;
    *out = (union ibv_gid) {.global = {htobe64(gid_high[i]), htobe64(gid_low[i])}};
    return gid_type[i] < 0 ? errno = ENODATA, -1 : 0;
}

#ifndef FAKE_OLD_RELEASE
ssize_t _ibv_query_gid_table(struct ibv_context *context, struct ibv_gid_entry *out, size_t most, uint32_t flags, size_t size) {
    if (flags || size != sizeof *out || most < PORTS * GIDS) return -misuse();
    ssize_t count = 0;
    for (int i = 0; i < ports * GIDS; i++) {
        out[count] = (struct ibv_gid_entry) {.gid_index = i % GIDS, .port_num = 1 + i / GIDS,
                                             .gid_type = gid_type[unit(context) * GIDS + i % GIDS]};
        count += !ibv_query_gid(context, 1 + i / GIDS, i % GIDS, &out[count].gid);
    }
    return count;
}
#endif

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context) {
    LOCKED;
    STEP(NULL);
    struct fake_pd *pd = fake_make(sizeof *pd);
    pd->pd.context = context, pd->keys = &pd->pd;
    return &pd->pd;
}

/* A domain's handle counts its users. */
int ibv_dealloc_pd(struct ibv_pd *pd) {
    LOCKED;
    struct fake_td *td = (void *) ((struct fake_pd *) pd)->td;
    if (pd->handle) return misuse();
    if (td) td->users--;
    if (keys_of(pd) != pd) keys_of(pd)->handle--;
    return fake_free(pd);
}

static struct ibv_mr *add_region(struct ibv_pd *pd, void *memory, size_t bytes, uint64_t iova, unsigned access) {
    LOCKED;
    STEP(NULL);
    int writes = access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC);
    if (!bytes || (writes && !(access & IBV_ACCESS_LOCAL_WRITE)) || ((uint64_t) memory ^ iova) % getpagesize()
        || (access & IBV_ACCESS_REMOTE_ATOMIC && (!atomic_cap || access & IBV_ACCESS_RELAXED_ORDERING)) || region_count == MOST) return misuse(), NULL;
    int key = freed_count ? freed_keys[--freed_count] : region_count++;
    struct fake_mr *mr = regions[key] = fake_make(sizeof *mr);
    *mr = (struct fake_mr) {{pd->context, pd, memory, bytes, key, LKEY + key, RKEY + key}, memory, iova, access};
    pd->handle++, last_access = access, last_iova = iova, last_address = (long) memory;
    return &mr->mr;
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *memory, size_t bytes, int access) {
    if (access & IBV_ACCESS_OPTIONAL_RANGE) return misuse(), NULL; /* the header sends these to ibv_reg_mr_iova2 */
    if (refuse_by_address) return errno = refuse_by_address, NULL;
    if (refuse_read_only && !(access & IBV_ACCESS_LOCAL_WRITE)) return errno = EFAULT, NULL;
    return add_region(pd, memory, bytes, (uint64_t) memory, access);
}

#ifndef FAKE_OLD_RELEASE
struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *memory, size_t bytes, uint64_t iova, unsigned access) {
    if (refuse_by_address) return errno = refuse_by_address, NULL;
    return add_region(pd, memory, bytes, iova, access);
}

/* The dma-buf is this process's own address space. */
struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t bytes, uint64_t iova, int fd, int access) {
    last_fd = fd;
    if (refuse_dmabuf) return errno = refuse_dmabuf, NULL;
    return add_region(pd, (void *) offset, bytes, iova, access);
}
#endif

int ibv_dereg_mr(struct ibv_mr *mr) {
    LOCKED;
    regions[mr->handle] = NULL, freed_keys[freed_count++] = mr->handle, mr->pd->handle--;
    return fake_free(mr);
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int entries, void *user, struct ibv_comp_channel *channel, int vector) {
    LOCKED;
    STEP(NULL);
    struct fake_cq *cq = fake_make(sizeof *cq);
    cq->cq.context = context, cq->cq.cqe = entries;
    cq->entries = calloc(entries, sizeof *cq->entries), cq->frees = calloc(entries, sizeof *cq->frees);
    return &cq->cq;
}

int ibv_destroy_cq(struct ibv_cq *queue) {
    LOCKED;
    struct fake_cq *cq = (void *) queue;
    if (cq->users || calls_held) return misuse();
    if (cq->parent) cq->parent->handle--;
    free(cq->entries), free(cq->frees);
    return fake_free(cq);
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr) {
    LOCKED;
    if (attr->cap.max_inline_data > max_inline) return errno = EINVAL, NULL;
    STEP(NULL);
    if (attr->qp_type != IBV_QPT_RC || attr->sq_sig_all || attr->srq || pair_count == MOST) return misuse(), NULL;
    struct fake_qp *qp = pairs[pair_count] = fake_make(sizeof *qp);
    qp->qp = (struct ibv_qp) {.context = pd->context, .pd = pd, .send_cq = attr->send_cq, .recv_cq = attr->recv_cq,
                              .qp_num = FIRST_QP + pair_count++};
    qp->cap = attr->cap, qp->receives = calloc(attr->cap.max_recv_wr, sizeof *qp->receives);
    pd->handle++, ((struct fake_cq *) attr->send_cq)->users++, ((struct fake_cq *) attr->recv_cq)->users++;
    return &qp->qp;
}

int ibv_destroy_qp(struct ibv_qp *qp) {
    LOCKED;
    if (calls_held || ((struct fake_qp *) qp)->unacknowledged) return misuse(); /* the real call would wait for ever */
    for (struct ibv_async_event *event = own(qp->context)->events; event < own(qp->context)->events + EVENTS; event++) {
        if (event->element.qp == qp) *event = (struct ibv_async_event) {{NULL}, IBV_EVENT_COMM_EST};
    }
    qp->pd->handle--, ((struct fake_cq *) qp->send_cq)->users--, ((struct fake_cq *) qp->recv_cq)->users--;
    pairs[qp->qp_num - FIRST_QP] = NULL;
    free(((struct fake_qp *) qp)->receives);
    return fake_free(qp);
}

int ibv_modify_qp(struct ibv_qp *pair, struct ibv_qp_attr *attr, int mask) {
    static const int masks[] = {[IBV_QPS_INIT] = 0x39, [IBV_QPS_RTR] = 0x129181, [IBV_QPS_RTS] = 0x12e01};
    LOCKED;
    struct fake_qp *qp = (void *) pair;
    struct ibv_ah_attr *ah = &attr->ah_attr;
    if (attr->qp_state == IBV_QPS_ERR && mask == IBV_QP_STATE) return stop(qp), 0;
    STEP(fail_errno);
    if (attr->qp_state > IBV_QPS_RTS || attr->qp_state != pair->state + 1 || mask != masks[attr->qp_state]) return misuse();
    pair->state = attr->qp_state;
    if (pair->state == IBV_QPS_INIT) init_pkey = attr->pkey_index, qp->port = attr->port_num, qp->access = attr->qp_access_flags;
    if (pair->state == IBV_QPS_RTS) qp->sq_psn = attr->sq_psn, rts_timeout = attr->timeout, rts_reads = qp->reads_out = attr->max_rd_atomic;
    if (pair->state == IBV_QPS_RTR) {
        qp->peer = attr->dest_qp_num, qp->rq_psn = attr->rq_psn, rtr_mtu = attr->path_mtu, rtr_port = ah->port_num;
        rtr_global = ah->is_global, rtr_dlid = ah->dlid, rtr_sl = ah->sl, rtr_class = ah->grh.traffic_class;
        rtr_dgid_high = be64toh(ah->grh.dgid.global.subnet_prefix), rtr_dgid_low = be64toh(ah->grh.dgid.global.interface_id);
        rtr_sgid_index = ah->grh.sgid_index, qp->reads_in = attr->max_dest_rd_atomic;
    }
    return 0;
}

int ibv_query_qp(struct ibv_qp *pair, struct ibv_qp_attr *attr, int mask, struct ibv_qp_init_attr *init) {
    LOCKED;
    if (mask != IBV_QP_STATE) return misuse();
    *init = (struct ibv_qp_init_attr) {.qp_type = IBV_QPT_RC};
    attr->qp_state = pair->state;
    return 0;
}
