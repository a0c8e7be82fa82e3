#include "ingest/open_log.h"

#include "ingest/format_detection.h"
#include "ingest/kernel/saved_kernel_log.h"
#include "ingest/round/plausible.h"

namespace gpuwhy::ingest {
namespace {

constexpr size_t kUsualLook = size_t{1} << 18;

// No more is waited for than it takes to tell, since lines may be trickling out of a logger.
Result<FormatChoice> choose_format(os::Input& input, const LogOptions& options) {
  FormatChoice choice;
  for (size_t wanted = 1; wanted <= kLongestPreamble;) {
    auto start = input.peek(wanted);
    while (start && start->size() >= wanted && start->size() < kUsualLook && !input.is_dry()) {
      wanted = start->size() + 1;
      start = input.peek(wanted);
    }
    if (!start) return fail(start.error());
    choice = detect_format(*start, options);
    if (choice.kind != FormatChoice::Kind::Undecided || start->size() < wanted) break;
    wanted = start->size() < kUsualLook ? start->size() + 1
                                        : std::min(4 * start->size(), std::max(kLongestPreamble, start->size() + 1));
  }
  return choice;
}

}  // namespace

Result<std::unique_ptr<Source>> open_log(std::unique_ptr<os::Input> input, const LogOptions& options) {
  const auto choice = options.columns.empty() ? choose_format(*input, options) : FormatChoice{};
  if (!choice) return fail(choice.error());
  if (choice->kind == FormatChoice::Kind::KernelLog) return open_saved_kernel_log(std::move(input));
  auto source = open_parsed_log(std::move(input), *choice->format, options);
  if (!source) return source;
  return without_power_spikes(std::move(*source));
}

}  // namespace gpuwhy::ingest
