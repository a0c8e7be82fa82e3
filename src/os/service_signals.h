#pragma once

namespace gpuwhy::os {

// For a process that runs for months. Call it after stop_gracefully_on_signals(), whose SIGHUP it takes over.
void listen_for_service_signals();

// Whether SIGHUP has come since the last call.
bool take_reload_request();

// True from SIGUSR1 until SIGUSR2.
bool release_requested();

}  // namespace gpuwhy::os
