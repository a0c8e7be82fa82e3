#include "view/wording/writer.h"
#include "model/source.h"

namespace gpuwhy::view {

const Entity& Writer::gpu() const {
  static const Entity blank;
  return finding.measured_on ? *finding.measured_on : finding.gpus.empty() ? blank : *finding.gpus.front();
}

std::string Writer::when(double seconds) const { return describe_time(Time{from_seconds(seconds)}, finding.time_base); }

void Writer::advise_longer_watch(const char* advice) {
  words.advice.emplace_back(facts.is(Fact::HasJobEnded) ? "The job ended before gpuwhy could confirm this."
                            : finding.still_watched     ? "Keep watching: it is too soon to be sure."
                                                        : advice);
}

}  // namespace gpuwhy::view
