#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gpuwhy::cli {

// The headings of --help, in their order. All but the first two hold options that several commands share.
enum class OptionGroup : uint8_t { Common, Own, Selection, Efficiency, Live, Logs, Remote, Bmc, Settings, Count };

std::string_view title_of(OptionGroup group);

// What a command says of itself, for --help, the manual and the shells.
struct CommandHelp {
  struct Option {
    std::vector<std::string> names;  // a positional's has no dash
    std::string type;                // empty for a flag or a positional
    std::string help;
    OptionGroup group = OptionGroup::Own;

    bool is_positional() const { return !names.front().starts_with('-'); }
    bool is_shared() const { return group > OptionGroup::Own; }
    std::string label() const;  // "-o, --output FILE"
  };

  struct Example {
    std::string command;
    std::string purpose;
  };

  struct Topic {
    std::string title;
    std::string text;
  };

  std::string name;
  std::string purpose;
  std::string operands;  // in the usage line; empty if they are just the positionals, each optional
  std::vector<Option> options;
  std::vector<std::string> common;  // a name of each option that comes first; if empty, the command's own do
  std::vector<Example> examples;
  std::string note;  // follows the examples
  std::vector<Topic> topics;

  std::string usage() const;

  // Under that heading. The common options are under no other.
  std::vector<Option> options_in(OptionGroup group) const;
};

}  // namespace gpuwhy::cli
