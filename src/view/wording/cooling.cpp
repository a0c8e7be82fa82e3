#include "base/text.h"
#include "base/units.h"
#include "view/wording/phrases.h"
#include "view/wording/writer.h"

namespace gpuwhy::view {
namespace {

constexpr size_t kMostNamed = 6;

std::string some_sensors(const Writer& out) {
  std::vector<std::string> names = out.facts.texts(Fact::Sensors);
  if (names.size() > kMostNamed) {
    const size_t rest = names.size() - kMostNamed + 1;
    names.resize(kMostNamed - 1);
    names.push_back(sprint("{} more", rest));
  }
  return listed(names);
}

// "The BMC rates Fan 3 as critical, at 0 RPM."
void add_ratings(Writer& out) {
  const std::vector<std::string> names = out.facts.texts(Fact::Sensors);
  const std::vector<std::string> ratings = out.facts.texts(Fact::SensorRatings);
  const std::vector<std::string> latest = out.facts.texts(Fact::LatestRatings);
  const std::vector<std::string> speeds = out.facts.texts(Fact::SensorSpeeds);
  for (size_t i = 0; i < std::min({names.size(), ratings.size(), latest.size(), speeds.size(), kMostNamed}); ++i) {
    const bool recovered = latest[i] == "ok";
    out.evidence("The BMC{} {} {} as {}{}{}{}.", i == 0 ? " (the server's management controller)" : "",
                 recovered ? "rated" : "rates", names[i], ratings[i], speeds[i].empty() ? "" : ", at ", speeds[i],
                 recovered ? "; it has recovered since" : "");
  }
  if (const double well = out[Fact::WellSensors]; well > 0)
    out.evidence("{:.0f} {} OK.", well, well == 1 ? "other is" : "others are");
}

// "the GPU is at 88 °C and draws 470 W"
std::string heat_phrase(const Writer& out) {
  const bool by_hotspot = out.facts.text(Fact::HotPart) == "hotspot";
  const std::string part = out.facts.has(Fact::HotSensor) ? out.facts.text(Fact::HotSensor)
                           : by_hotspot                   ? "the GPU's hotspot"
                                                          : "the GPU";
  return sprint("{} is at {:.0f} °C{}", part, out[by_hotspot ? Fact::HotspotTemperature : Fact::Temperature],
                out.facts.has(Fact::Power) ? sprint(" and draws {:.0f} W", out[Fact::Power]) : "");
}

void word_failed_fans(Writer& out) {
  const std::vector<std::string> ratings = out.facts.texts(Fact::SensorRatings);
  const bool failed = std::ranges::count(ratings, "degraded") == 0;
  if (ratings.size() == 1) {
    out.summary("A fan {}: {}.", failed ? "has failed" : "is failing", some_sensors(out));
  } else {
    out.summary("{} fans {}: {}.", ratings.size(), failed ? "have failed" : "are failing", some_sensors(out));
  }
  add_ratings(out);
  out.advice("Have the fan reseated or replaced. Until then the GPUs behind it may run hot and slow down.");
}

void word_stopped_fans(Writer& out) {
  const bool one = out.facts.texts(Fact::Sensors).size() == 1;
  out.summary("{} not turning under load: {}.", one ? "A fan is" : "Fans are", some_sensors(out));
  out.evidence("{} no speed, while {}.", one ? "It reads" : "They read", heat_phrase(out));
  out.evidence(
      "The BMC (the server's management controller) reports no fault. Some BMCs show the same for a connector with no "
      "fan on it.");
  out.advice("Check that the fan is installed and is turning.");
}

void word_coolant_leak(Writer& out) {
  out.summary("Coolant may be leaking: {}.", some_sensors(out));
  add_ratings(out);
  out.advice("Check the server's tray for liquid now. If it is dry, the leak detector or its cable is faulty.");
}

void word_failed_supplies(Writer& out) {
  if (const size_t count = out.facts.texts(Fact::Sensors).size(); count == 1) {
    out.summary("A power supply is faulty or has no input: {}.", some_sensors(out));
  } else {
    out.summary("{} power supplies are faulty or have no input: {}.", count, some_sensors(out));
  }
  add_ratings(out);
  out.advice(
      "Check its power cord and outlet, and then the supply itself. With too few working supplies, a server caps its "
      "GPUs' power or forces their clocks down (the power brake).");
}

void word_hot_inlet(Writer& out) {
  const auto limit = out.facts.number(Fact::InletLimit);
  out.summary("The air that enters the machine is hot: {:.0f} °C.", out[Fact::InletTemperature]);
  out.evidence("That is the highest reading of {}{}.", some_sensors(out),
               limit ? sprint(", for which the BMC warns at {:.0f} °C", *limit) : "");
  out.evidence("Most GPU servers are rated for {:.0f} °C or less.", out[Fact::RatedInlet]);
  out.advice("Check the room's cooling, and whether hot exhaust air flows back to the front of the rack.");
}

void word_stopped_gpu_fan(Writer& out) {
  out.summary("The card's fan is not turning, although the GPU is hot and under load.");
  out.evidence("It reads 0 RPM for {}{}, while {}.", human_duration(out[Fact::Seconds]),
               out[Fact::FanSetting] > 0 ? " though set to " + percent(out[Fact::FanSetting]) : "", heat_phrase(out));
  if (!out.facts.is(Fact::HasFan)) out.evidence("A card with a water block or no fan gives the same reading.");
  out.advice("Look for a cable in the fan, a loose plug, or a fan curve set by hand. Otherwise replace the fan.");
}

void word_hotter_than_peers(Writer& out) {
  out.summary("This GPU {} cooled worse than the others: it runs far hotter for the power that it draws.",
              out.finding.suspected ? "may be" : "is");
  out.evidence("It is at {:.0f} °C at {:.0f} W, and the next worst GPU is at {:.0f} °C at {:.0f} W.",
               out[Fact::Temperature], out[Fact::Power], out[Fact::PeerTemperature], out[Fact::PeerPower]);
  out.advice("Have its fan, its air path or coolant flow, and the seating of its heat sink checked.");
  if (out.finding.suspected)
    out.advise_longer_watch(
        "The other GPUs may still be warming up. To confirm, watch for longer: gpuwhy explain --for 3m");
}

std::string all_temperatures(const Facts& facts) {
  std::vector<std::string> parts;
  for (const auto& [fact, name] : {std::pair{Fact::Temperature, "the core"},
                                   {Fact::HotspotTemperature, "its hottest point"},
                                   {Fact::MemoryTemperature, "the memory"}}) {
    if (const auto celsius = facts.number(fact))
      parts.push_back(sprint("{}{} {:.0f} °C", name, parts.empty() ? " reaches" : "", *celsius));
  }
  return listed(parts);
}

}  // namespace

template <>
void word<FindingId::RunningHot>(Writer& out) {
  const std::string part = out.facts.text(Fact::HotPart);
  if (part == "any") {
    out.summary("Running hot: {}, which is {:.0f} °C below the nearest limit.", all_temperatures(out.facts),
                out[Fact::Headroom]);
  } else {
    const auto celsius = out.facts.number(part == "core" ? Fact::Temperature : Fact::MemoryTemperature);
    out.summary("Running hot{}{}.", celsius ? sprint(": the {} reaches {:.0f} °C", part, *celsius) : "",
                out.facts.has(Fact::Headroom) ? sprint(", {:.0f} °C below its limit", out[Fact::Headroom]) : "");
  }
  out.evidence(
      "{}",
      out.facts.is(Fact::IsFlagged)
          ? "The driver is not throttling the GPU for heat yet, but heat lowers the clock a little even before that."
          : "Most GPUs lower their clocks at about this temperature. The driver's throttle reasons would show whether "
            "this one does.");
  out.advice("Check the airflow: fans, dust, the inlet temperature, and cards packed against each other.");
}

template <>
void word<FindingId::CoolingDegraded>(Writer& out) {
  const Cause cause = out.finding.cause;
  if (cause == Cause::FanFailed) word_failed_fans(out);
  if (cause == Cause::FanStopped) word_stopped_fans(out);
  if (cause == Cause::CoolantLeak) word_coolant_leak(out);
  if (cause == Cause::SupplyFailed) word_failed_supplies(out);
  if (cause == Cause::HotInlet) word_hot_inlet(out);
  if (cause == Cause::GpuFanStopped) word_stopped_gpu_fan(out);
  if (cause == Cause::HotterThanPeers) word_hotter_than_peers(out);
}

}  // namespace gpuwhy::view
