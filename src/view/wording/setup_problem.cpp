#include "view/wording/setup_problem.h"

#include "base/text.h"
#include "model/faults/setup_problem.h"

namespace gpuwhy::view {

bool word_setup_problem(Writer& out) {
  constexpr size_t kMostShown = 4;
  const std::vector<std::string> messages = out.facts.texts(Fact::Complaints);
  const auto problem = messages.empty() ? std::nullopt : setup_problem_in(messages.front());
  if (!problem) return false;
  const SetupText text = text_of(*problem);
  out.summary("{}: {}.", problem == SetupProblem::CorruptInforom ? "nvidia-smi gave a warning" : "nvidia-smi failed",
              text.cause);
  for (size_t i = 0; i < std::min(messages.size(), kMostShown); ++i)
    out.evidence("The log says: {}", as_sentence(messages[i]));
  if (messages.size() > kMostShown) out.evidence("It reports this for {} machines in total.", messages.size());
  out.advice("{}", text.cure);
  out.advice("For a closer check, run this on that machine: gpuwhy doctor");
  return true;
}

}  // namespace gpuwhy::view
