#pragma once

#include <string_view>

#include "model/profile/activity.h"

// What gpuwhy knows of Python's libraries: which frames mean which activity, and which files are the user's own.
namespace gpuwhy::inline model {

// How far into the stack a rule holds.
enum class RuleScope : uint8_t {
  All,        // whatever the frame calls: a data set's transforms may be modules, and a checkpoint may use collectives
  UntilRule,  // until a frame further in has a rule of its own
  UntilOwnCode,  // the same, or until it calls back into the user's code
};

struct FrameRule {
  std::string_view files;      // parts of a path, between spaces; empty for the user's own files
  std::string_view functions;  // between spaces; empty for any
  Activity activity{};
  RuleScope scope = RuleScope::UntilRule;
  Step step = Step::None;
};

enum class Origin : uint8_t {
  Python,     // the standard library, generated code and launch scripts
  Framework,  // a package that many jobs share
  Package,    // any other that is installed, which may be the user's
  Own,
};

// Whether torch.compile has generated it.
bool is_inductors(std::string_view file);

Origin origin_of(std::string_view file);

// Null if there is none.
const FrameRule* rule_for(std::string_view file, std::string_view function, Origin origin);

// Native calls have no frame, so only the text of the line shows that it may wait for the GPU. Null if it does not.
const FrameRule* rule_for_line(std::string_view source);

// PyTorch's profiler cuts sys.path off each file. This puts back enough of it for origin_of() and rule_for().
std::string with_install_folder(std::string_view file);

// The path within its package, as in "torch/serialization.py". That of the user's own file stays whole.
std::string_view path_in_package(std::string_view file);

}  // namespace gpuwhy::inline model
