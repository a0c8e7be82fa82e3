#include "diagnose/detect/gaps/stops_in_stacks.h"

namespace gpuwhy::diagnose {

StopsInStacks::StopsInStacks(const GpuRun& of, Activity activity) : gpu(of) {
  const Profile::Totals& totals = gpu.active.profile.totals();
  count = activity == Activity::Checkpoint ? totals.checkpoints : totals.validations;
  if (count == 0 || !gpu.work) return;
  const Profile at_work = gpu.active.profile.during_work();
  stacks = time_by_stack(at_work);
  std::erase_if(stacks, [&](const StackTime& time) { return time.activity != activity; });
  // `top` samples only around gaps. The time that it left out had none.
  share = ratio(idle_seconds_of(stacks), std::max(at_work.totals().seconds, gpu.active_seconds())).value_or(0);
}

std::optional<Finding> StopsInStacks::finding(FindingId id, double least_share, double warning_share) const {
  if (count < 2 || share < least_share) return std::nullopt;
  Finding finding = finding_about(gpu.active, id, share >= warning_share ? Severity::Warning : Severity::Info,
                                  count > 2 ? Confidence::High : Confidence::Medium);
  finding.seconds_lost = share * gpu.active_seconds();
  finding.speedup = ratio(1.0, 1 - share);
  finding.facts = {{Fact::Episodes, count},
                   {Fact::Seconds, finding.seconds_lost},
                   {Fact::TimeShare, share},
                   {Fact::Interval, gpu.active_seconds() / count}};
  add_where(finding, stacks, share, gpu.active);
  return finding;
}

}  // namespace gpuwhy::diagnose
