#include "view/wording/phrases.h"
#include "base/text.h"
#include "base/units.h"
#include "diagnose/detect/common_facts.h"

namespace gpuwhy::view {

std::string power_phrase(const Facts& facts) {
  const auto watts = facts.number(Fact::Power);
  if (!watts) return "";
  if (const auto limit = facts.number(Fact::PowerLimit)) return sprint("{:.0f} of {:.0f} W", *watts, *limit);
  if (const auto rated = facts.number(Fact::RatedPower)) return sprint("{:.0f} of a rated {:.0f} W", *watts, *rated);
  return sprint("{:.0f} W", *watts);
}

std::string power_phrase(const GpuWindow& window) {
  Facts facts;
  diagnose::add_power_facts(facts, window);
  return power_phrase(facts);
}

std::string activity_phrase(const Facts& facts) {
  std::vector<std::string> parts;
  const auto add = [&](const char* name, Fact fact, double least) {
    if (at_least(facts.number(fact), least)) parts.push_back(sprint("{} {}", name, percent(*facts.number(fact))));
  };
  add("SMs (compute units)", Fact::SmActive, 0);
  add("tensor cores", Fact::TensorActive, 0);
  add("FP16", Fact::Fp16Active, 0.1);
  add("FP32", Fact::Fp32Active, 0.1);
  add("FP64", Fact::Fp64Active, 0.1);
  add("memory bandwidth", Fact::DramActive, 0);
  return join(parts, ", ");
}

std::string activity_phrase(const GpuWindow& window) {
  Facts facts;
  diagnose::add_activity_facts(facts, window);
  return activity_phrase(facts);
}

std::string process_phrase(const Facts& facts) {
  return sprint("{}{}{}{}{}", facts.text(Fact::Process), facts.has(Fact::User) ? " of " : "", facts.text(Fact::User),
                facts.has(Fact::ProcessOwner) ? " in " : "", facts.text(Fact::ProcessOwner));
}

void add_power_draw(Writer& out) {
  if (out.facts.has(Fact::Power)) out.evidence("The GPU draws {}.", power_phrase(out.facts));
}

void add_earlier_fault(Writer& out) {
  if (out.facts.has(Fact::EarlierFault)) out.evidence("Before that, {}.", out.facts.text(Fact::EarlierFault));
}

void add_lack_of_counters(Writer& out) {
  out.evidence(
      "Activity counters (compute units, tensor cores, memory bandwidth) could confirm this, but these readings have "
      "none.");
}

std::string rate_phrase(double per_second) {
  return per_second < 1 ? sprint("{:.2g}", per_second) : human_number(per_second);
}

}  // namespace gpuwhy::view
