#pragma once

#include <functional>

#include "cli/shared_options.h"
#include "view/smi/frame.h"

// What query, dmon and pmon share: their options, and the loop from a source to stdout or a file.
namespace gpuwhy::cli {

struct SmiRun {
  sources::SourceOptions source;
  std::string filename;
  std::optional<Duration> period;  // none: every tick of the source
  std::optional<int64_t> frames;   // none: until the source ends
  bool with_states = false;
  std::string header;  // written once, before the first frame
};

// -i, -f, --for and the options for a source.
void add_smi_options(CommandLine& line, SmiRun& run);

// `run.source.live.focus` says what `render` needs. Fails, after writing it, if the last frame of this machine has a
// GPU that is lost or does not answer.
Result<int> write_frames(SmiRun run, const std::function<std::string(const view::smi::Frame&)>& render);

}  // namespace gpuwhy::cli
