#pragma once

#include <string>
#include <string_view>

// What is not plainly harmless becomes "***". docs/operators/privacy.md has the rules.
namespace gpuwhy::inline base {

// Arguments with NULs between them, as in /proc/PID/cmdline, or with spaces, on one line. Masking the result again
// changes nothing, so a stored command reads back as it was seen live.
std::string masked_command(std::string_view cmdline);

// Other people's text that may quote a secret, such as a process's name or a server's answer. Its spaces stay.
std::string masked_text(std::string_view text);

// A sentence of ours that names processes, as in "held by python train.py (pid 7) of bob". Only the commands change.
std::string with_commands_masked(std::string_view sentence);

// A message of ours that may quote URLs. Their hosts and plain paths stay.
std::string with_urls_masked(std::string_view message);

}  // namespace gpuwhy::inline base
