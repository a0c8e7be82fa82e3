#pragma once

namespace gpuwhy::os {

// Turns the first SIGINT, SIGTERM or SIGHUP into a request to finish with what has been read. A second SIGINT ends
// the process. Signals that the caller ignores, as under nohup, stay ignored.
void stop_gracefully_on_signals();
bool stop_requested();
void request_stop();  // safe in a signal handler

// Makes a closed pipe or a file-size limit an error from write() and not the end of the process.
void survive_write_failures();

}  // namespace gpuwhy::os
