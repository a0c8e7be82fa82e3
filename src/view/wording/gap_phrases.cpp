#include "view/wording/gap_phrases.h"

#include "base/units.h"
#include "view/wording/stacks.h"

namespace gpuwhy::view {

std::string idle_phrase(const Writer& out) {
  std::string phrase = sprint("the GPU sits idle {} of the time", percent(out[Fact::IdleShare]));
  if (out[Fact::Seconds] >= 0.75 * out[Fact::ActiveSeconds]) return phrase;
  return sprint("for {} of the {}, {}", human_duration(out[Fact::Seconds]), human_duration(out[Fact::ActiveSeconds]),
                phrase);
}

void add_steps(Writer& out) {
  if (const auto total = out.facts.number(Fact::TotalIdleShare); total >= out[Fact::IdleShare] + 0.02)
    out.evidence("That is the idle time from this cause alone. In total, the GPU is idle {} of the time.",
                 percent(*total));
  if (const auto step = out.facts.number(Fact::StepSeconds)) {
    out.evidence("The GPU works for {}, then waits for {}.", human_duration(*step * (1 - out[Fact::IdleShare])),
                 human_duration(*step * out[Fact::IdleShare]));
  }
  if (out.facts.is(Fact::IsShared))
    out.evidence("Several processes share the GPU; the CPU figures are for {}.", out.facts.text(Fact::Process));
}

std::string how_to_get_stacks(const Writer& out) {
  const auto pid = out.facts.number(Fact::Pid);
  if (!pid) return {};
  return way_to_get_stacks(stack_access_named(out.facts.text(Fact::StackAccess)), out.facts.text(Fact::PythonVersion),
                           static_cast<int>(std::clamp<double>(*pid, 0, INT32_MAX)));
}

void advise_how_to_get_stacks(Writer& out) {
  if (const std::string way = how_to_get_stacks(out); !way.empty()) out.advice("{}", way);
}

void advise_how_to_see_where(Writer& out) {
  if (stack_access_named(out.facts.text(Fact::StackAccess)) != StackAccess::NotPython)
    return advise_how_to_get_stacks(out);
  out.advice("See what the process does between kernels: perf top --pid {:.0f}", out[Fact::Pid]);
}

}  // namespace gpuwhy::view
