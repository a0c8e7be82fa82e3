#include "cli/commands.h"
#include "cli/smi_flags.h"
#include "cli/smi_run.h"
#include "view/smi/links.h"

namespace gpuwhy::cli {
namespace {

Result<size_t> parse_link(const std::string& text) {
  const auto link = parse_integer(text);
  if (!link || *link < 0) return fail("'{}' is not a link's number", text);
  return static_cast<size_t>(*link);
}

}  // namespace

Result<int> nvlink_command(CommandLine& line) {
  SmiRun run;
  bool status = false;
  bool errors = false;
  std::optional<size_t> link;
  line.examples(
      {{"gpuwhy nvlink -s", "each link's speed, or <inactive>"}, {"gpuwhy nvlink -e -i 0", "GPU 0's errors"}});
  line.flag("-s,--status", status, "Print each link's speed, or <inactive>");
  line.flag("-e,--errorcounters", errors, "Print each link's error counts");
  line.list("-i,--id", run.source.selection.gpus, "Only these GPUs: indexes, UUIDs or PCI addresses");
  line.parsed("-l,--link", "N", parse_link, link, "Only this link");
  line.text("--sysroot", "DIR", run.source.live.sysroot,
            "Read sys/ under DIR, such as the host's root mounted in a container");
  line.arguments() = split_short_options(line.arguments());
  if (auto ended = line.parse()) return *ended;
  if (!status && !errors) return fail_usage("give -s for the links' speeds, or -e for their errors");
  run.frames = 1;
  run.stands_in = line.stands_in();
  run.source.live.focus = {.everything_else = false, .may_wake = true, .groups = {DetailGroup::Links}};
  return write_frames(std::move(run), [&](const view::smi::Frame& frame) {
    return (status ? view::smi::nvlink_status(frame, link) : "") +
           (errors ? view::smi::nvlink_errors(frame, link) : "");
  });
}

}  // namespace gpuwhy::cli
