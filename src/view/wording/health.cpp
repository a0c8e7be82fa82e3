#include "base/text.h"
#include "base/units.h"
#include "model/faults/fault_text.h"
#include "view/wording/phrases.h"
#include "view/wording/setup_problem.h"
#include "view/wording/writer.h"

namespace gpuwhy::view {
namespace {

constexpr const char* kIfServeRuns =
    "If 'gpuwhy serve' is running, it holds the driver open; see 'gpuwhy release --help'.";

void advise_kernel_log(Writer& out) {
  if (!out.facts.has(Fact::EarlierFault))
    out.advice("See what the kernel log says about it: sudo journalctl -k | gpuwhy explain -");
}

void word_named_lost_gpu(Writer& out) {
  if (out.facts.is(Fact::HasRecovered)) {
    out.summary("This GPU went missing for {}, and came back.", human_duration(out[Fact::Seconds]));
  } else {
    out.summary("This GPU is lost: the driver can no longer reach it.");
  }
  if (const auto since = out.facts.number(Fact::Since)) {
    out.evidence("Its readings stop at about {}.", out.when(*since));
  } else {
    out.evidence("It gave no readings at any time.");
  }
  if (out.facts.is(Fact::IsIndexUncertain))
    out.evidence(
        "The log identifies GPUs only by index, and they are renumbered when one disappears. So the lost GPU may be "
        "one with a lower index.");
  add_earlier_fault(out);
}

void word_pcie_link(Writer& out) {
  if (out[Fact::LinkSpeed] < 1) {
    out.summary("Under load, the PCIe link runs at {} of the speed it could have.", percent(out[Fact::LinkSpeed]));
  } else {
    out.summary("The PCIe link keeps resending packets.");
  }
  if (const auto lanes = out.facts.number(Fact::Lanes))
    out.evidence("It uses {:.0f} of {:.0f} lanes.", *lanes, out[Fact::MaxLanes]);
  if (const auto generation = out.facts.number(Fact::Generation))
    out.evidence("It stays at generation {:.0f} of {:.0f}.", *generation, out[Fact::MaxGeneration]);
  if (const auto replays = out.facts.number(Fact::LinkErrors))
    out.evidence("It resends {} packets a second.", human_number(*replays));
  if (const auto rate = out.facts.number(Fact::Traffic)) out.evidence("The job moves {} over it.", human_rate(*rate));
  const std::string sign = out.facts.text(Fact::LinkSign);
  const char* others =
      sign == "fell" ? "Earlier in these readings it had" : "A GPU of the same model in this machine has";
  if (const auto lanes = out.facts.number(Fact::BetterLanes)) out.evidence("{} {:.0f} lanes.", others, *lanes);
  if (const auto generation = out.facts.number(Fact::BetterGeneration))
    out.evidence("{} generation {:.0f}.", others, *generation);
  if (sign == "limits-job") {
    out.evidence("That is a large part of this link's bandwidth.");
    out.advice("Copy less between the host and the GPU, or use a slot or a machine with a faster link.");
  } else if (out.finding.severity == Severity::Info) {
    out.evidence("Many cloud machines, desktops and laptops are built this way, and nothing here shows a fault.");
    out.advice("This matters only if the job copies a lot between the host and the GPU.");
  } else {
    out.advice("{} the card and its riser reseated, and the slot's setting in the firmware checked.",
               sign == "fell" ? "Have" : "If the slot is not wired that way, have");
  }
}

}  // namespace

template <>
void word<FindingId::GpuLost>(Writer& out) {
  if (!out.finding.gpus.empty()) {
    word_named_lost_gpu(out);
  } else if (const auto gpus = out.facts.number(Fact::ListedGpus)) {
    out.summary("A GPU went missing: for {:.0f} readings the log lists only {:.0f} GPUs.", out[Fact::Readings], *gpus);
    out.evidence("That is from {} to {}.", out.when(out[Fact::Since]), out.when(out[Fact::Until]));
    out.evidence(
        "The log does not name its GPUs, so it cannot show which one. In that time, the readings of the GPUs after the "
        "missing one are shown under the wrong index.");
  } else {
    out.summary("A GPU was lost: the driver could no longer reach it.");
  }
  const std::vector<std::string> complaints = out.facts.texts(Fact::Complaints);
  const std::vector<double> times = out.facts.numbers(Fact::ComplaintTimes);
  for (size_t i = 0; i < std::min(complaints.size(), times.size()); ++i) {
    const std::string when = times[i] == 0 ? "" : sprint("After {}, ", out.when(times[i]));
    out.evidence("{}nvidia-smi says: {}", when, as_sentence(complaints[i]));
  }
  advise_kernel_log(out);
  out.advice("A reboot usually brings it back. If it recurs, have its power cables, riser and cooling checked.");
}

template <>
void word<FindingId::DriverUnresponsive>(Writer& out) {
  if (word_setup_problem(out)) return;
  const Cause cause = out.finding.cause;
  out.summary("{}", cause == Cause::Crashed ? "The driver's library crashed." : "The driver stopped responding.");
  advise_kernel_log(out);
  if (cause == Cause::None) return out.evidence("This GPU could not be read for some or all of the time.");
  const std::string call = out.facts.text(Fact::DriverCall);
  out.evidence("At {}, {}.", out.when(out[Fact::Since]),
               cause == Cause::Stalled ? driver_stall_phrase(call, out[Fact::WaitedSeconds])
                                       : driver_crash_phrase(call, out[Fact::Signal]));
  add_earlier_fault(out);
  if (out[Fact::Episodes] > 1) out.evidence("It happened {:.0f} times.", out[Fact::Episodes]);
  if (out.facts.is(Fact::HasRecovered)) out.evidence("The driver has responded again since.");
  out.advice(
      "If other tools hang on it too, move the jobs elsewhere. Then reset the GPU (run the reset through 'gpuwhy "
      "release'), or reboot the machine.");
}

template <>
void word<FindingId::LinkDegraded>(Writer& out) {
  if (out.finding.cause == Cause::PcieLink) return word_pcie_link(out);
  if (const auto up = out.facts.number(Fact::LinksUp)) {
    out.summary("Only {:.0f} of the GPU's {:.0f} NVLink links are up.", *up, out[Fact::Links]);
  } else {
    out.summary("The GPU's NVLink links keep having errors.");
  }
  if (const auto errors = out.facts.number(Fact::LinkErrors)) {
    out.evidence("They have {} errors a second.", human_number(*errors));
  } else {
    out.evidence("Collectives run at the pace of the slowest GPU's links.");
  }
  out.advice(
      "To see which links, run 'nvidia-smi nvlink --status'. Unless an NVLink bridge was left out on purpose, look for "
      "the driver error Xid 74 in the kernel log and reset the GPU: {}",
      command_to_reset(out.gpu()));
}

template <>
void word<FindingId::SensorStuck>(Writer& out) {
  if (out.facts.is(Fact::IsImpossible)) {
    out.summary("The power sensor is faulty: it reads {}.", power_phrase(out.facts));
    out.evidence("That lasted {}. The driver trusts the reading, and lowers the clock to stay under the power limit.",
                 human_duration(out[Fact::Seconds]));
    out.advice(
        "Reload the driver, or switch the machine off and on. If it comes back, update the "
        "driver and the firmware.");
    out.advice("{}", kIfServeRuns);
    return;
  }
  out.summary("The power reading is stuck at {:.2f} W, so no power or energy figure here can be trusted.",
              out[Fact::Power]);
  std::string meanwhile;
  if (const auto celsius = out.facts.numbers(Fact::TemperatureRange); !celsius.empty())
    meanwhile = sprint("the temperature ranges from {:.0f} to {:.0f} °C", celsius.front(), celsius.back());
  if (const auto busy = out.facts.numbers(Fact::UtilizationRange); !busy.empty())
    meanwhile = sprint("utilization ranges from {} to {}", percent(busy.front()), percent(busy.back()));
  out.evidence("All {:.0f} readings over {} are the same, while {}.", out[Fact::Readings],
               human_duration(out[Fact::Seconds]), meanwhile);
  out.advice("Restart the logger and measure again. If the reading stays stuck, reload the driver or reboot.");
  out.advice("{}", kIfServeRuns);
}

}  // namespace gpuwhy::view
