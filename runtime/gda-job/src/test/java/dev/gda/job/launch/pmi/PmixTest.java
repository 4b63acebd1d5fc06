package dev.gda.job.launch.pmi;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.link.Secret;
import dev.gda.testing.HeaderCheck;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class PmixTest {
    @Test
    void theBindingMatchesTheInstalledHeader(@TempDir Path folder) {
        new HeaderCheck(
                        "pmix_common.h",
                        "libpmix-dev",
                        "-I/usr/lib/x86_64-linux-gnu/pmix2/include",
                        "-I/usr/lib/aarch64-linux-gnu/pmix2/include")
                .include("string.h")
                .constants(PmixAbi.Constants.class, "PMIX_")
                .struct(PmixAbi.Proc.class, "pmix_proc_t")
                .struct(PmixAbi.Value.class, "pmix_value_t")
                .struct(PmixAbi.Directive.class, "pmix_info_t")
                .size("pmix_rank_t", Integer.BYTES)
                .size("pmix_status_t", Integer.BYTES)
                .size("pmix_data_type_t", Short.BYTES)
                .value("strcmp(PMIX_JOB_SIZE, \"" + PmixAbi.JOB_SIZE + "\")", 0)
                .value("strcmp(PMIX_COLLECT_DATA, \"" + PmixAbi.COLLECT_DATA + "\")", 0)
                .verify(folder);
    }

    @Test
    void onlyItsReceiverCanOpenTheSecretThatPmixCarries() {
        KeyExchange sender = new KeyExchange();
        KeyExchange receiver = new KeyExchange();
        Secret secret = Secret.random();
        byte[] sealed = sender.seal(secret, receiver.publicKey());

        assertThat(receiver.open(sealed, sender.publicKey()).reveal()).isEqualTo(secret.reveal());
        assertThat(new String(sealed, StandardCharsets.ISO_8859_1))
                .doesNotContain(secret.reveal().substring(0, 8));
        assertThatThrownBy(() -> new KeyExchange().open(sealed, sender.publicKey()))
                .hasMessageContaining("damaged");
    }
}
