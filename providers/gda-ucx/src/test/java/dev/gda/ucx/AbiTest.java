package dev.gda.ucx;

import dev.gda.testing.HeaderCheck;
import dev.gda.testing.Ucx;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class AbiTest {
    private static final Map<Class<?>, String> STRUCTS = Map.of(
            Abi.Params.class, "ucp_params_t",
            Abi.WorkerParams.class, "ucp_worker_params_t",
            Abi.WorkerAttr.class, "ucp_worker_attr_t",
            Abi.EpParams.class, "ucp_ep_params_t",
            Abi.ErrHandler.class, "ucp_err_handler_t",
            Abi.AmHandlerParam.class, "ucp_am_handler_param_t",
            Abi.AmRecvParam.class, "ucp_am_recv_param_t",
            Abi.RequestParam.class, "ucp_request_param_t");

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
        HeaderCheck check = new HeaderCheck("ucp/api/ucp.h", "libucx-dev", flags).constants(Abi.class, "");
        for (Class<?> struct : Abi.class.getDeclaredClasses()) {
            String type = STRUCTS.get(struct);
            check.struct(struct, type).value("sizeof(" + type + ") <= " + Worker.STRUCT_BYTES, 1);
        }
        check.size("ucs_status_t", Byte.BYTES)
                .size("ucs_thread_mode_t", Integer.BYTES)
                .size("ucp_err_handling_mode_t", Integer.BYTES)
                .size("((ucp_request_param_t *) 0)->op_attr_mask", Integer.BYTES)
                .size("((ucp_request_param_t *) 0)->flags", Integer.BYTES)
                .verify(folder);
    }
}
