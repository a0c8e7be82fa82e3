#include "cli/command_help.h"

#include <algorithm>
#include <array>

#include "base/sprint.h"
#include "base/text.h"

namespace gpuwhy::cli {

std::string_view title_of(OptionGroup group) {
  constexpr std::array<std::string_view, static_cast<size_t>(OptionGroup::Count)> kTitles{
      "Common options",
      "More options",
      "Choosing GPUs, jobs and times",
      "Model and hardware, for MFU (model FLOPs utilization)",
      "Watching this machine",
      "Reading logs and recordings",
      "Reading from a URL",
      "Fans and power supplies, from the BMC (baseboard management controller)",
      "Configuration"};
  return kTitles.at(static_cast<size_t>(group));
}

std::string CommandHelp::Option::label() const { return join(names, ", ") + (type.empty() ? "" : " ") + type; }

std::string CommandHelp::usage() const {
  std::string text = sprint("gpuwhy {} [OPTIONS]", name);
  if (!operands.empty()) return sprint("{} {}", text, operands);
  for (const Option& option : options) {
    if (option.is_positional()) text += sprint(" [{}]", option.names.front());
  }
  return text;
}

std::vector<CommandHelp::Option> CommandHelp::options_in(OptionGroup group) const {
  const auto heading_of = [&](const Option& option) {
    const bool is_common = common.empty() ? option.group == OptionGroup::Own
                                          : std::ranges::find_first_of(option.names, common) != option.names.end();
    return is_common ? OptionGroup::Common : option.group;
  };
  std::vector<Option> found;
  std::ranges::copy_if(options, std::back_inserter(found),
                       [&](const Option& option) { return heading_of(option) == group; });
  std::ranges::stable_partition(found, &Option::is_positional);
  return found;
}

}  // namespace gpuwhy::cli
