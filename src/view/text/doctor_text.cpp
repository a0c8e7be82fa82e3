#include "view/text/doctor_text.h"

#include <algorithm>
#include <array>

#include "base/safe_text.h"
#include "base/units.h"
#include "view/text/page.h"

namespace gpuwhy::view {
namespace {

Tone tone_of(machine::Grade grade) {
  constexpr std::array kTones{Tone::Good, Tone::Plain, Tone::Warning, Tone::Critical};
  return kTones[static_cast<size_t>(grade)];
}

std::string verdict_of(const machine::CheckResults& results) {
  const auto faults =
      static_cast<double>(std::ranges::count(results, machine::Grade::Critical, &machine::CheckResult::grade));
  const auto warnings =
      static_cast<double>(std::ranges::count(results, machine::Grade::Warning, &machine::CheckResult::grade));
  return sprint("Found {}{}.", faults == 0 ? "no fault" : counted(faults, "fault"),
                warnings == 0 ? "" : ", and " + counted(warnings, "warning"));
}

}  // namespace

std::string doctor_text(const machine::CheckResults& results, const os::Display& display) {
  Page page(display);
  page.paragraph(
      {}, {verdict_of(results),
           machine::worst_of(results) < machine::Grade::Warning ? Tone::Good : tone_of(machine::worst_of(results))});
  page.blank_line();
  for (const machine::CheckResult& result : results) {
    page.paragraph({sprint("{:<9}{:<16}", name_of(result.grade), result.check), tone_of(result.grade)},
                   {result.summary});
    if (!result.cure.empty()) page.paragraph({sprint("{:>23}  ", "Try"), Tone::Strong}, {result.cure});
  }
  return page.text();
}

std::string health_line(const machine::CheckResults& results) {
  constexpr size_t kLongestSummary = 200;
  const machine::Grade worst = machine::worst_of(results);
  if (worst >= machine::Grade::Warning) {
    // The kernel log has the cause of what the other checks see.
    auto first = std::ranges::find_if(results, [&](const machine::CheckResult& result) {
      return result.grade == worst && result.check == "kernel-log";
    });
    if (first == results.end()) first = std::ranges::find(results, worst, &machine::CheckResult::grade);
    const auto more =
        std::ranges::count_if(
            results, [](const machine::CheckResult& result) { return result.grade >= machine::Grade::Warning; }) -
        1;
    return sprint("{} {}/{}: {}{}\n", name_of(worst), first->check, first->cause,
                  shortened(first->summary, kLongestSummary), more > 0 ? sprint(" (+{} more)", more) : "");
  }
  double answering = 0;
  std::string skipped;
  for (const machine::CheckResult& result : results) {
    if (result.check == "gpus" && result.grade == machine::Grade::Ok)
      answering += static_cast<double>(std::ranges::count(result.gpus, EntityKind::Gpu, &Entity::kind));
    if (result.cause == "unreadable") skipped += "; the kernel log could not be read";
    if (result.cause == "not-read")
      skipped += sprint("; {}'s memory errors could not be read", gpu_label(*result.gpus.front()));
    if (result.cause == "asleep") skipped += "; sleeping GPUs were not checked";
    if (result.cause == "hidden") skipped += "; other GPUs are hidden from here";
    if (result.cause == "passed-through") skipped += "; GPUs kept for virtual machines were not checked";
  }
  return sprint("ok: {} checked{}\n", counted(answering, "GPU"), skipped);
}

}  // namespace gpuwhy::view
