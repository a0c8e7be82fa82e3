#include "view/wording/stacks.h"

#include <array>

#include "base/sprint.h"
#include "base/text.h"

namespace gpuwhy::view {

std::string place_of(const Frame& frame) {
  const std::string_view file = frame.origin == Origin::Own ? base_name(frame.file) : path_in_package(frame.file);
  return frame.line > 0 ? sprint("{}:{}", file, frame.line) : std::string(file);
}

std::string_view activity_phrase(Activity activity) {
  constexpr std::array kPhrases{"own code",
                                "loading data",
                                "forward and backward",
                                "optimizer",
                                "waiting for the GPU",
                                "collectives",
                                "checkpoints",
                                "logging",
                                "compiling",
                                "importing",
                                "garbage collection",
                                "validation"};
  static_assert(kPhrases.size() == static_cast<size_t>(Activity::Count));
  return kPhrases[static_cast<size_t>(activity)];
}

std::string way_to_get_stacks(StackAccess access, std::string_view python_version, int pid) {
  switch (access) {
    case StackAccess::NotTried:
      return sprint("For a Python job, this shows the line of code while the job runs: gpuwhy explain --pid {}", pid);
    case StackAccess::Yama:
      return sprint(
          "Linux (its Yama ptrace setting) does not let gpuwhy read this job. To see the line of Python, start the job "
          "with 'gpuwhy run --', or use: sudo gpuwhy explain --pid {}",
          pid);
    case StackAccess::OtherUser:
      return sprint("To see the line of Python in another user's job: sudo gpuwhy explain --pid {}", pid);
    case StackAccess::Denied:
      return "To see the line of Python, gpuwhy needs CAP_SYS_PTRACE here: use sudo, or --cap-add SYS_PTRACE in a "
             "container.";
    case StackAccess::UnknownVersion:
      return sprint(
          "gpuwhy cannot read {}, so it cannot show the line of code. It reads releases of CPython 3.9 to 3.15.",
          python_version.empty() ? "this version of Python" : sprint("this Python ({})", python_version));
    case StackAccess::Read:
    case StackAccess::NotPython:
      break;
  }
  return {};
}

}  // namespace gpuwhy::view
