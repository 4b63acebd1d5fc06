package sock;

import dev.gda.api.Settings;
import dev.gda.tck.ProviderContract;

class SockContractTest extends ProviderContract {
    @Override
    protected Settings.Builder settings() {
        return Settings.builder().provider("sock").set("sock.packet", "16384");
    }
}
