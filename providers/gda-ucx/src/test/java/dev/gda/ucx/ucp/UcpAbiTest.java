package dev.gda.ucx.ucp;

import dev.gda.testing.HeaderCheck;
import dev.gda.testing.Ucx;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class UcpAbiTest {
    private static final Map<Class<?>, String> STRUCTS = Map.of(
            UcpAbi.Params.class, "ucp_params_t",
            UcpAbi.WorkerParams.class, "ucp_worker_params_t",
            UcpAbi.WorkerAttr.class, "ucp_worker_attr_t",
            UcpAbi.EpParams.class, "ucp_ep_params_t",
            UcpAbi.ErrHandler.class, "ucp_err_handler_t",
            UcpAbi.AmHandlerParam.class, "ucp_am_handler_param_t",
            UcpAbi.AmRecvParam.class, "ucp_am_recv_param_t",
            UcpAbi.TagRecvInfo.class, "ucp_tag_recv_info_t",
            UcpAbi.RequestParam.class, "ucp_request_param_t");

    @TempDir
    Path folder;

    @Test
    void matchesTheSystemHeaders() {
        verify();
    }

    @Test
    void matchesTheSecondInstallationsHeaders() {
        verify("-I" + Ucx.secondPrefix().resolve("include"));
    }

    private void verify(String... flags) {
        HeaderCheck check = new HeaderCheck("ucp/api/ucp.h", "libucx-dev", flags).constants(UcpAbi.class, "");
        for (Class<?> struct : UcpAbi.class.getDeclaredClasses()) {
            String type = STRUCTS.get(struct);
            check.struct(struct, type).value("sizeof(" + type + ") <= " + Structs.BYTES, 1);
        }
        check.size("ucs_status_t", Byte.BYTES)
                .size("ucs_thread_mode_t", Integer.BYTES)
                .size("ucp_err_handling_mode_t", Integer.BYTES)
                .size("((ucp_request_param_t *) 0)->op_attr_mask", Integer.BYTES)
                .size("((ucp_request_param_t *) 0)->flags", Integer.BYTES)
                .verify(folder);
    }
}
