#include "base/text.h"
#include "base/units.h"
#include "model/gpu_models.h"
#include "view/wording/phrases.h"
#include "view/wording/vendor_advice.h"
#include "view/wording/writer.h"

namespace gpuwhy::view {
namespace {

// " 40% of the time", or nothing for a snapshot.
std::string for_how_long(const Writer& out) {
  const auto share = out.facts.number(Fact::TimeShare);
  if (!share) return "";
  return *share >= 0.05 ? sprint(" {} of the time", percent(*share))
                        : sprint(" for {} in total", human_duration(out[Fact::Seconds]));
}

void add_clock_loss(Writer& out) {
  if (!out.facts.has(Fact::ClockLoss)) return;
  constexpr auto kReferences = std::to_array<std::pair<Fact, const char*>>(
      {{Fact::MaxClock, "its maximum of {}"},
       {Fact::RatedClock, "its rated {}"},
       {Fact::HighestClock, "the highest seen, {}"},
       {Fact::UsualClock, "the {} that NVIDIA's data-centre GPUs since 2017 all reach"}});
  for (const auto& [fact, words] : kReferences) {
    if (const auto hertz = out.facts.number(fact))
      out.evidence("The clock is {}, {} below {}.", megahertz(out[Fact::Clock]), percent(out[Fact::ClockLoss]),
                   replaced(words, "{}", megahertz(*hertz)));
  }
}

// For a cap that is not the normal one.
void word_bad_cap(Writer& out, const std::string& sign) {
  const auto limits = out.facts.numbers(Fact::PowerLimitRange);
  double full_watts = out[Fact::DefaultPowerLimit];
  if (sign == "under-limit") {
    out.summary("The GPU is power-capped although it draws only {}.", power_phrase(out.facts));
    out.advice(
        "Something outside the driver limits the power. Check the server's power supplies, and the power policy in its "
        "BMC (management controller). On a laptop, use the original charger.");
    return;
  }
  if (sign == "costs-clock") {
    out.summary("The power limit cuts the clock by more than half: the GPU draws {}.", power_phrase(out.facts));
    out.advice("See whether the limit was lowered, or can be raised: {}", command_to_see_power_limits(out.gpu()));
    return;
  }
  if (sign == "changed" && !limits.empty()) {
    full_watts = std::max(full_watts, limits.back());
    out.summary("The power limit changes during the run, between {:.0f} and {:.0f} W, and slows the GPU.",
                limits.front(), limits.back());
  } else if (sign == "below-rating") {
    full_watts = out[Fact::RatedPower];
    out.summary("Power is capped at {:.0f} W, below this product's rating of {:.0f} W.",
                out.facts.number(Fact::PowerLimit).value_or(out[Fact::Power]), full_watts);
  } else {
    out.summary("Power is capped at {:.0f} W, below this GPU's default of {:.0f} W.", out[Fact::PowerLimit],
                full_watts);
  }
  out.advice("If the cap is not deliberate, an administrator can raise it: {}",
             command_to_set_power_limit(out.gpu(), full_watts));
}

void add_false_flags(Writer& out) {
  for (const std::string& flag : out.facts.texts(Fact::FalseFlags)) {
    if (flag == "thermal") {
      out.evidence(
          "The driver's thermal flag is set, but the core is at {:.0f} °C, so the core's temperature is not the cause.",
          out[Fact::Temperature]);
    } else {
      out.evidence("The driver's power-cap flag is set, but the power reading, {}, does not agree with it.",
                   power_phrase(out.facts));
    }
  }
}

void word_inferred_cap(Writer& out) {
  out.summary("Probably power-capped: the power stays at {:.0f} W while the clock drops.", out[Fact::Power]);
  add_clock_loss(out);
  if (out.facts.has(Fact::RatedPower) && out.facts.has(Fact::CapSign))
    out.evidence("The product is rated for {:.0f} W.", out[Fact::RatedPower]);
  if (!out.facts.has(Fact::CapSign))
    out.evidence(
        "A healthy job at the default limit looks the same. A memory-bound job slows down much less than the clock "
        "does.");
  out.advice("See whether the limit was lowered: {}", command_to_see_power_limits(out.gpu()));
}

}  // namespace

template <>
void word<FindingId::ThermalThrottling>(Writer& out) {
  if (out.facts.is(Fact::IsInferred)) {
    out.summary("Probably too hot: the clock is low{}.", for_how_long(out));
    out.evidence(
        "The GPU is well under its power limit at those times. The driver's throttle reasons could confirm the cause, "
        "but these readings have none.");
  } else {
    out.summary("Too hot: the driver lowers the clock{}.", for_how_long(out));
  }
  const auto core = out.facts.number(Fact::Temperature);
  const auto memory = out.facts.number(Fact::MemoryTemperature);
  const auto hotspot = out.facts.number(Fact::HotspotTemperature);
  if (core)
    out.evidence("The core reaches {:.0f} °C{}.", *core, memory ? sprint(" and the memory {:.0f} °C", *memory) : "");
  if (hotspot > core) out.evidence("Its hottest point reaches {:.0f} °C.", hotspot.value_or(0));
  if (!memory && !hotspot && below(core, 75))
    out.evidence(
        "That is cool for a core, so the hot part may be the memory, whose temperature is not in these readings.");
  add_clock_loss(out);
  out.advice("Check the airflow: fans, dust, the inlet temperature, and cards packed against each other.");
  out.advice("If the other GPUs run cooler under the same load, check this GPU's heat sink.");
}

template <>
void word<FindingId::PowerCapped>(Writer& out) {
  if (out.facts.is(Fact::IsInferred)) return word_inferred_cap(out);
  const auto limit = out.facts.number(Fact::PowerLimit);
  if (out.facts.text(Fact::CapSign) == "under-limit") {
    out.evidence("The driver's power-cap flag is set for {} of its working time.", percent(out[Fact::TimeShare]));
  } else if (const auto share = out.facts.number(Fact::TimeShare)) {
    out.evidence("The GPU is at its power limit{} for {} of its working time.",
                 limit ? sprint(" of {:.0f} W", *limit) : "", percent(*share));
  } else {
    add_power_draw(out);
  }
  add_clock_loss(out);
  if (out.finding.cause == Cause::LoweredLimit || out.facts.has(Fact::CapSign))
    return word_bad_cap(out, out.facts.text(Fact::CapSign));
  if (const auto limits = out.facts.numbers(Fact::PowerLimitRange); !limits.empty())
    out.evidence("The limit moves between {:.0f} and {:.0f} W.", limits.front(), limits.back());
  out.summary("{}", is_integrated(out.gpu()) ? "The processor is at its power limit, which the GPU shares with the CPU."
                                             : "The GPU runs at its power limit, which is normal under full load.");
  if (!out.facts.has(Fact::DefaultPowerLimit))
    out.evidence("These readings do not show whether that limit is the default one.");
}

template <>
void word<FindingId::HardwareSlowdown>(Writer& out) {
  out.summary("The hardware is lowering its own clock{}.", for_how_long(out));
  if (out.finding.cause == Cause::Thermal) {
    const auto celsius = out.facts.number(Fact::Temperature);
    out.evidence("The GPU's emergency thermal slowdown is on{}.", celsius ? sprint(", at {:.0f} °C", *celsius) : "");
    out.advice("This is a cooling fault. Move the job, and have the fans and the heat sink checked.");
  } else if (!is_nvidia(out.gpu())) {
    out.evidence(
        "The GPU's PROCHOT (processor hot) signal is on. The board sets it when it is too hot, or gets too little "
        "power.");
    out.advice("Have the cooling and the power supply checked. On a laptop, try the original charger.");
  } else if (out.finding.cause == Cause::PowerBrake) {
    out.evidence("The machine has turned on the GPU's power brake, an emergency signal to use less power.");
    out.advice(
        "Move the job, and have the power supplies and the GPU's power cables checked. The event log of the server's "
        "BMC (management controller) should name the cause.");
  } else {
    out.evidence("The driver reports a hardware slowdown, but does not say whether heat or power is the cause.");
    out.advice("Move the job, and have the cooling, the power supplies and the GPU's power cables checked.");
  }
  add_power_draw(out);
  add_clock_loss(out);
}

template <>
void word<FindingId::ClocksLimited>(Writer& out) {
  const bool flagged = out.facts.is(Fact::IsFlagged);
  const bool is_fixed = out.facts.is(Fact::IsClockFixed);
  out.summary("The clock is {} at {}.",
              flagged    ? "locked by a setting"
              : is_fixed ? "stuck"
                         : "limited",
              megahertz(out[Fact::Clock]));
  if (!flagged)
    out.evidence("It {} under full load, and the readings show no power limit or heat that would explain it.",
                 is_fixed ? "stays there" : "stays low");
  add_false_flags(out);
  add_clock_loss(out);
  const bool may_be_a_setting = flagged || (is_fixed && !out.facts.has(Fact::FalseFlags));
  if (may_be_a_setting)
    out.advice("Benchmarks often lock the clocks and leave them locked. An administrator can undo it: {}",
               command_to_reset_clocks(out.gpu()));
  if (flagged) return;
  out.advice(
      "{} the GPU's power. Common causes are a laptop on battery or on a weak charger, a power-saving mode, and a "
      "stuck state that clears only when the machine is powered off and on.",
      may_be_a_setting ? "If no clock is set, check" : "Check");
  if (!may_be_a_setting) out.advice("To see the limits: {}", command_to_see_power_limits(out.gpu()));
}

}  // namespace gpuwhy::view
